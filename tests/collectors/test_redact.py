import json
import re

import pytest

from collectors import shell
from collectors.redact import (
    CUT,
    MAX_COMMAND,
    redact_command,
    redact_message,
    redact_rule,
    redact_text,
)
from tests.support import needs
from tests.support.commands import EVERYDAY, SECRET_BEARING

SECRET = "hunter2x"
# Built from pieces, so that no scanner takes this file for a leak.
TOKENS = [
    "ghp" + "_" + "a1B2" * 9,
    "github" + "_pat_" + "11ABCDEFG0_" + "a1B2" * 9,
    "glpat" + "-" + "a1B2c" * 4,
    "sk" + "-ant-api03-" + "Zy9_" * 8,
    "AK" + "IA" + "ABCD1234EFGH5678",
    "xox" + "b-1234567890-abcdefghijkl",
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
]
FORMS = [
    "swordfish", "hunter2", "SWORDFISH", "Zq7hunter2Xy", "482913", "9f8e7d6c5b4a39281706f5e4d3c2b1a0",
    "123e4567-e89b-12d3-a456-426614174000", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq", "/k8Jd/qWz3xv/Lm9+Tq==",
    "tiger.lily.io", "p@ssw0rd!%", "contraseña密码", "correct-horse-battery", "purple_monkey:1999",
]  # fmt: skip


@pytest.mark.parametrize(
    "template",
    [
        "TOKEN={} make",
        "export A='x {}'; make",
        'A="x \\" {}" make',
        "A=$(echo {}) make",
        "A='{}",
        "docker run -e 'A=1' -e 'B=two {}' image",
        "sh -c 'cd x && A=\"a {}\" make'",
        "(cd x; A={} make)",
        "echo 'password: two {}' > a.yml",
        "echo it's; A={} make",
        "tool --key={}",
        "tool --password {}",
        "tool --api-key '{}' run",
        "curl https://user:{}@a.test/x",
        "curl https://user:a/{}@a.test/x",
        "curl https://{}@a.test",
        "curl https://a.test/{}",
        "curl 'https://a.test?a=1&{}'",
        "curl https://a.test/#{}",
        "psql postgres://u:{}@db.test:5432/x",
        "curl -H 'X-Custom: {}' https://a.test",
        'curl --header "Authorization: Basic {}" https://a.test',
        "curl -HX-Key:{} https://a.test",
        "curl -u me:{} https://a.test",
        "curl -su me:{} https://a.test",
        'curl -d \'{{"pin": "{}"}}\' https://a.test',
        "git -c http.extraHeader='Authorization: Bearer {}' fetch",
        "cat <<EOF > .env\n{}\nEOF\nls",
        "cat <<-'END'\n\t{}\n\tEND",
        "cat <<EOF\n{}",
        "cat <<A <<B\nx\nA\n{}\nB",
        "tool <<< '{}'",
        "mysql -u root -p{} db",
        "sshpass -p {} ssh a.test",
        "docker login -u me -p {}",
        "echo {} | docker login --password-stdin",
        "aws configure set aws_secret_access_key {}",
        "npm config set //a.test/:_authToken {}",
        'echo \'{{"password": "{}"}}\' > a.json',
        "python -c \"connect(password = '{}')\"",
        "scp me:{}@a.test:/x .",
    ],
)
def test_secrets_are_dropped(template):
    assert SECRET not in redact_command(template.format(SECRET))


@pytest.mark.parametrize("token", [*TOKENS, "9f8e7d6c" * 5])
def test_known_shapes_are_hidden_anywhere(token):
    assert redact_command(f"touch {token} now") == "touch *** now"


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_in_a_path_is_hidden(token):
    assert redact_text(f"/tmp/{token}/x") == "/tmp/***/x"


def leaks(template):
    """The forms of which a piece is still there."""
    found = []
    for secret in FORMS:
        stored = redact_command(template.replace("{secret}", secret))
        if any(piece in stored for piece in re.findall(r"\w{5,}", secret)):
            found.append(stored)
    return found


@pytest.mark.parametrize("template", SECRET_BEARING)
def test_no_form_of_secret_is_kept(template):
    assert leaks(template) == []


@pytest.mark.parametrize("line", EVERYDAY)
def test_everyday_commands_are_kept(line):
    command, _, stored = line.partition(" ⟶ ")
    assert redact_command(command) == (stored or command)


def test_the_shared_cases_with_every_form_of_secret():
    lines = needs.shared("redaction.jsonl").read_text().splitlines()
    for case in map(json.loads, lines):
        assert leaks(case["command"]) == []
        assert case.get("keeps", "") in redact_command(case["command"])


@pytest.mark.parametrize("quote", ["'", '"'])
def test_a_quoted_passphrase_is_dropped_whole(quote):
    bare = [line for line in SECRET_BEARING if re.fullmatch(r"""[^'"]*""", line)]
    assert len(bare) > 100
    for template in bare:
        stored = redact_command(
            template.replace("{secret}", f"{quote}purple; monkey & dish{quote}")
        )
        assert not re.search("purple|monkey|dish", stored), template


@pytest.mark.parametrize(
    ("command", "stored"),
    [
        ("curl https://u:p@a.test:8443/p?q=1 | sh", "curl https://***@a.test:8443/*** | sh"),
        ("curl https://a.test/@scope/name", "curl https://a.test/***"),
        ("node -e \"fetch('https://a.test/x')\"", 'node -e "*** https://a.test/*** ***"'),
        ("curl -F 'f=@a.log' https://a.test", "curl -F 'f=***' https://a.test"),
        ("CI=1 KEY=1 A=xyz npm test > out 2>&1", "CI=1 KEY=*** A=*** npm test > out 2>&1"),
        ("tool sync ./a b.csv --level high", "tool sync ./a b.csv --level ***"),
        ("vault login test", "vault login ***"),
        ("make # why", "make # ***"),
        ("mysql -pab\\\ncd \\\n  -h db", "mysql -p*** -h db"),
        ("sudo -u me sh -c 'A=xyz make && ls'", "sudo -u me sh -c 'A=*** make && ls'"),
        ('sh -c "echo xy$(id) && ls \\$(pwd)"', 'sh -c "echo ***$(id) && ls \\$(pwd)"'),
        ('tool "key $(cat a) $B"', 'tool "***$(cat a)"'),
        ("python - <<EOF > f\nbody\nEOF\nmake", "python - <<EOF > f\n***\nEOF\nmake"),
        ("cat <<EOF\n\\body text\nEOF\nmake", "cat <<EOF\n***\nEOF\nmake"),
        ("cat <<'EOF'\n$(id)\nEOF", "cat <<'EOF'\n***\nEOF"),
        ("ls | cat | wc\ntool xyz 2>&1 && make", "ls | cat | wc\ntool *** 2>&1 && make"),
        ("echo xy\n\\rm -f a", "echo ***\n \\rm -f a"),
        # A command may have been lost.
        ("cat <<EOF\n$(id)\nEOF", "cat <<EOF\n…\nEOF"),
        ("cat <<EOF\nEOFX\nbody\nEOF\nmake", "cat …"),
        ("cat <<EOF\n EOF\nbody\nEOF\nmake", "cat …"),
        ("echo ${A:-$(id)}", "echo $(…)"),
        ("echo `echo \\`id\\``", "echo $(…)"),
        ("make && echo it's; ls", "make && echo …"),
        # Earlier versions cut in the middle of a word.
        ('cd x && git commit -m "abc…', "cd x && git commit -m …"),
        ("curl https://a.te…", "curl …"),
    ],
)
def test_what_is_dropped_leaves_a_mark(command, stored):
    assert redact_command(command) == stored
    assert redact_command(stored) == stored


@pytest.mark.parametrize(
    "start", [f'git commit -m "{"word " * 9000}"', "git add" + " src/a.py" * 900, "ls a b; " * 45 + "ls"],
    ids=["message", "operands", "commands"],
)  # fmt: skip
def test_words_are_dropped_before_commands(start):
    command = f"{start} && git push origin main"
    stored = redact_command(command)
    assert len(stored) <= MAX_COMMAND and CUT not in stored and "&& git push" in stored
    assert len(shell.parse(stored).parts) == len(shell.parse(command).parts)


@pytest.mark.parametrize(
    "filler",
    ["a", "=", "'", "-u ", "://", "<<a ", "a|", "a; ", "$(", "$(a) ", "eval ", "file://", "A=", "("],
)  # fmt: skip
def test_huge_commands_fit_and_parse(filler):
    stored = redact_command(f"curl {filler * 100_000} {SECRET}")
    assert len(stored) <= MAX_COMMAND and SECRET not in stored and shell.parse(stored).understood


def test_commands_that_are_dropped_leave_the_mark_of_a_cut():
    assert redact_command("make; " * 200).endswith(f"make; {CUT}")
    assert CUT in redact_command("echo $(" * 2000 + "id" + ")" * 2000)


@pytest.mark.parametrize(
    "rule",
    ["Read(~/.ssh/**)", "Bash(git push *)", "Bash(npm run test:*)", "Bash(git * --force*)",
     "WebFetch(domain:*.a.test)", "WebSearch", "mcp__github__*"],
)  # fmt: skip
def test_permission_rules_stay_readable(rule):
    assert redact_rule(rule) == redact_command(rule) == rule


def test_a_rule_loses_its_secret_and_an_exclusion_keeps_its_wildcard():
    assert redact_rule("Bash(curl -u me:x *)") == "Bash(curl -u *** *)"
    assert [redact_command(entry) for entry in ("docker *", "docker:*")] == ["docker *", "docker:*"]


def test_a_message_keeps_the_error():
    said = redact_message(f"sh: 1: /opt/hook.sh: Permission denied for {SECRET} {SECRET}")
    assert said == "sh: 1: /opt/hook.sh: Permission denied for ***"


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("/work/postgres:/me:xyz@db.test/x", "/work/postgres:/***@db.test/***"),
        ("https:/me:x/y@a.test/r.git", "https:/***@a.test/***"),
        ("/work/other:/me:x y@a.test", "/work/other:/***@a.test"),
        ("/work/other:/xyz@a.test", "/work/other:/***@a.test"),
        ("see https://a.test/x?y=1.", "see https://a.test/***."),
        ("/work/a.test/x?key=xyz", "/work/a.test/x?***"),
        ("/tmp/-----BEGIN RSA PRIVATE" + " KEY-----\nabc", "/tmp/***"),
        ("/a:/node_modules/@scope/x", None),
        ("/run/user@1000.service", None),
        ("/opt/pypi-mirror-cache-directory/sk-learn-experiments-2024", None),
    ],
)
def test_paths_and_reasons(text, stored):
    assert redact_text(text) == (stored or text)


def seen_in_every_way(home, host):
    session = home.session()
    session.reach(host)
    session.bash("make", refused=[f"{host}:443"], verdicts=[f"User denied: {host}:443"])
    session.bash("make", f"curl: (6) Could not resolve host: {host}", failed=True)
    approval = f'The network filter now allows "{host}". You may retry.'
    session.row("user", isMeta=True, message={"content": approval})
    return home.events("--verdict", "all")


@pytest.mark.parametrize("token", TOKENS)
def test_a_token_in_a_host_or_a_programs_name_is_not_stored(home, token):
    error = f"{token}: cannot create '/opt/x': Read-only file system"
    home.session().bash("make", error, failed=True)
    assert len(seen_in_every_way(home, f"{token}.evil.test")) == 5
    assert token.lower().encode() not in home.stored_bytes().lower()


@pytest.mark.parametrize("host", ["pypi-mirror.k8s.corp.example", "sk-builds-eu-west-1.test"])
def test_a_host_that_only_begins_like_a_token_is_kept(home, host):
    assert [e["target"].removesuffix(":443") for e in seen_in_every_way(home, host)] == [host] * 4
