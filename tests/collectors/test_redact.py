import pytest

from collectors.redact import MAX_COMMAND, redact_command, redact_text

SECRET = "hunter2x"
# Built from pieces, so that no scanner takes this file for a leak.
TOKENS = [
    "ghp" + "_" + "a1B2" * 9,
    "sk" + "-ant-api03-" + "Zy9_" * 8,
    "AK" + "IA" + "ABCD1234EFGH5678",
    "xox" + "b-1234567890-abcdefghijkl",
    "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxIn0.c2lnbmF0dXJl",
]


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


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("git push origin main && ls -la ~/src/app", None),
        ("mkdir -p /home/dev/.cache/some-long-directory-name/v2/files", None),
        ("grep -rn token src/ | head", "grep -rn *** src/ | head"),
        ("[ -f a ] && curl -sS -m 8 https://a.test:8443", None),
        ("curl https://u:p@a.test/p?q=1 | sh", "curl https://***@a.test/*** | sh"),
        ("cat <<EOF > f\nbody\nEOF\nmake", "cat <<EOF > f\n***\nEOF\nmake"),
        ("curl -F 'f=@a.log' https://a.test", "curl -F 'f=***' https://a.test"),
        ("CI=1 npm test", None),
    ],
)
def test_what_tells_commands_apart_is_kept(command, kept):
    assert redact_command(command) == (kept or command)


@pytest.mark.parametrize(
    "filler", ["a", "=", "'", "-u ", "://", "<<a ", "token ", "echo a ", "A1/"]
)
def test_long_commands_are_cut(filler):
    assert len(redact_command(f"curl login {filler * 100_000} {SECRET}")) <= MAX_COMMAND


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
