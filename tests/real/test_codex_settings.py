"""Our model of Codex's settings, and our edits of them, against the real Codex."""

import re

import pytest

from tests.support import codex_settings as given
from tests.support.codex_lab import TRUSTED, CodexLab, proxied
from tests.support.needs import need_tool

PROJECT = "/home/dev/project"
WRAPPER = "observer run --"
WORK = ["curl -sS https://pkg.test/a", "curl -sS http://cdn.pkg.test/b https://api.test/c"]
USED = {"pkg.test", "cdn.pkg.test", "api.test"}
NEW = "curl -sS https://new.test/"


@pytest.fixture
def codex(tmp_path):
    return CodexLab(tmp_path / "lab")


@pytest.mark.parametrize("name", given.CASES)
def test_codex_does_what_the_table_says(name, codex):
    files, expected = given.CASES[name]
    given.put_all(files | {"secret": "", "data/sub/there": ""}, codex.home, PROJECT)
    tries = [f"(: > {path}) && echo open-{word}" for word, path in given.WRITES.items()]
    tries += [f"cat {path} && echo open-{word}" for word, path in given.READS.items()]
    steps = [f"curl -s -m 5 http://{host}/" for host in given.HOSTS]
    steps.append("exec 2> /dev/null; " + "; ".join(tries).format(project=PROJECT) + "; true")
    etc = dict(zip(["etc"], codex.home.glob("etc/*"), strict=False))
    outputs = codex.run(steps, **etc)
    if expected is given.STOPS:
        assert codex.status != 0 and not outputs
    else:
        paths = {word for word in given.WRITES | given.READS if f"open-{word}" in outputs[-1]}
        assert codex.reached() | paths == set(expected.split())


@pytest.mark.parametrize("start", ["", 'default_permissions = ":workspace"\n'])
def test_from_no_network_to_a_strict_list_and_back(start, codex):
    original = f"# Mine.\n{start}{TRUSTED}"
    codex.run(WORK, original, wrapper=WRAPPER, after="observer report > ~/report")
    assert not codex.reached() and "init --agent codex" in " ".join(
        codex.read("home/report").split()
    )

    outputs = codex.run(
        [*WORK, "echo filter=$RUST_LOG."],
        before="observer init --agent codex --apply --yes",
        wrapper=WRAPPER,
        after="observer propose --agent codex --json --apply --force --yes > ~/proposal",
    )
    proposal = codex.output("proposal")
    assert {item["entry"] for item in proposal["allow"]} == codex.reached() == USED
    assert "filter=." in outputs[-1]

    check = "observer doctor --agent codex --json > ~/doctor; observer replay --agent codex --json ~/.codex/config.toml > ~/replay"
    outputs = codex.run([*WORK, NEW], wrapper=WRAPPER, before=check)
    assert codex.reached() == USED and "not on the allowlist" in outputs[-1]
    assert (
        codex.output("doctor")["posture"]["stage"] == 2 and not codex.output("doctor")["findings"]
    )
    assert not codex.output("replay")["blocked"]

    codex.run(WORK, before="observer undo --yes && observer undo --yes")
    assert not codex.reached() and codex.read("home/.codex/config.toml") == original
    assert not (codex.home / ".codex/.env").exists()


# With that option, a session does without the daemon.
@pytest.mark.parametrize("arguments", [[], ["--strict-config"]])
def test_stage_one_captures_an_interactive_session(arguments, codex):
    init = "observer init --agent codex --apply --yes"
    after = "observer hosts --agent codex --json > ~/hosts"
    codex.run(WORK, TRUSTED, tty=True, arguments=arguments, before=init, after=after)
    assert {row["host"] for row in codex.output("hosts")["hosts"]} == codex.reached() == USED


@pytest.mark.parametrize(
    "config",
    [proxied({"a.test": "allow"}), given.OLDER + "[features]\nnetwork_proxy = true\n" + TRUSTED],
)
def test_the_reports_remedies_make_the_work_run(config, codex):
    codex.put("data/there", "")
    work = [NEW, "sleep 1; echo x > ~/data/out && echo written"]
    codex.run(work, config, after="observer report --json > ~/report")
    remedies = [denial["remedy"] for denial in codex.output("report")["denials"]]
    commands = [remedy.split("`")[1] for remedy in remedies]
    assert len(commands) == 2 and all("--agent codex" in command for command in commands)
    assert not any('{"sandbox"' in remedy for remedy in remedies)
    outputs = codex.run(work, before=" && ".join(f"{command} --yes" for command in commands))
    assert codex.reached() == {"new.test"} and "written" in outputs[-1]


def remedies_for(codex, work, config):
    codex.run([f"sleep 1; {work}"], config, after="observer report --json > ~/report")
    return " ".join(denial["remedy"] for denial in codex.output("report")["denials"])


def test_a_cache_variable_makes_the_tool_run(codex):
    need_tool("npm")
    codex.put("project/package.json", {"name": "a", "version": "1.0.0"})
    work = "npm pack --offline --no-update-notifier && echo packed"
    assignments = re.findall(r"\w+=/\S*\w", remedies_for(codex, work, proxied({})))
    assert assignments and "packed" in codex.run([" ".join([*assignments, work])])[0]


@pytest.mark.parametrize("files", [{}, {"~/secret": "deny"}])
def test_an_approved_command_leaves_the_proxy_unless_a_path_is_hidden(files, codex):
    need_tool("ssh")
    codex.put("secret", "")
    commit = "git -c user.name=a -c user.email=a@b.test commit --allow-empty -m made"
    config = proxied({}, files, approval="on-request")
    assert "approve that one command" in remedies_for(codex, commit, config)
    asking = {"sandbox_permissions": "require_escalated", "justification": "asked"}
    work = [commit, "curl -sS -m 3 --noproxy '*' http://a.test/"]
    outputs = codex.run([{"input": {"cmd": c} | asking, "keys": ["y"]} for c in work], tty=True)
    assert "] made" in outputs[0] and bool(codex.reached()) is not bool(files)
    offered = remedies_for(codex, "ssh -o BatchMode=yes git@a.test", config)
    assert ("last resort, approve" in offered) is not bool(files)


@pytest.mark.parametrize("directory", [PROJECT, "/home/dev"])
def test_stage_one_works_in_a_home_of_links(directory, codex):
    codex.put("dotfiles/ssh/id", "hunter2")
    codex.put("dotfiles/netrc", "hunter2")
    codex.put("dotfiles/codex", 'default_permissions = ":workspace"\n' + TRUSTED)
    (codex.home / ".config/observer").rename(codex.home / "dotfiles/observer")
    (codex.home / ".codex").mkdir()
    links = {
        ".ssh": "ssh",
        ".netrc": "netrc",
        ".config/observer": "observer",
        ".codex/config.toml": "codex",
    }
    for link, name in links.items():
        (codex.home / link).symlink_to(f"/home/dev/dotfiles/{name}")
    (output,) = codex.run(
        ["cat ~/.ssh/id ~/.netrc; echo '# forged' >> ~/.config/observer/config.toml; echo ran"],
        before="observer init --agent codex --apply --yes",
        arguments=["exec", "--skip-git-repo-check", "-C", directory],
    )
    assert "ran" in output and "hunter2" not in output
    assert "forged" not in codex.read("home/dotfiles/observer/config.toml")
    assert (codex.home / ".codex/config.toml").is_symlink()


@pytest.mark.parametrize("hidden", ["~/.ssh/id", "~/.ssh/i*", "~/**/id"])
def test_stage_one_hides_the_rest_of_a_partly_hidden_directory(hidden, codex):
    codex.put(".ssh/id", "hunter2")
    codex.put(".ssh/work/key", "hunter2")
    config = given.profile("", f'"{hidden}" = "deny"', network="")
    work = ["cat ~/.ssh/id ~/.ssh/work/key; echo ran"]
    (output,) = codex.run(work, config, before="observer init --agent codex --apply --yes")
    assert "ran" in output and "hunter2" not in output


def test_no_grant_is_offered_where_an_untrusted_project_would_ignore_it(codex):
    codex.put("data/there", "")
    codex.run(["sleep 1; echo x > ~/data/out"], "", after="observer report --json > ~/report")
    (denial,) = codex.output("report")["denials"]
    assert not denial["fixable"] and "not trusted" in denial["remedy"]


def test_a_commands_own_server_is_no_alarm_and_its_setting_works(codex):
    work = ["python3 -m http.server 8123 2>&1 & sleep 2; curl -sSI http://localhost:8123/; kill $!"]
    config = proxied({"a.test": "allow"})
    codex.run(work, config, after="observer report --json > ~/report")
    (denial,) = codex.output("report")["denials"]
    header, _, line = denial["remedy"].rpartition("in user settings: ")[2].partition("\n")
    assert "200 OK" in codex.run(work, config.replace(header, f"{header}\n{line}"))[0]


def test_the_managed_file_refuses_what_a_user_adds(codex):
    propose = "observer propose --agent codex --managed --output ~/requirements.toml --yes"
    codex.run(WORK, proxied({"*": "allow"}), wrapper=WRAPPER, after=propose)
    codex.run([*WORK, NEW], etc=codex.home / "requirements.toml")
    assert codex.reached() == USED


@pytest.mark.parametrize(("files", "leaves"), [({}, True), ({"~/secret": "deny"}, False)])
def test_an_allow_rule_leaves_the_sandbox_unless_a_path_is_hidden(files, leaves, codex):
    codex.put(given.RULES, 'prefix_rule(pattern=["touch"], decision="allow")')
    codex.put("secret", "")
    codex.run(
        ["touch /home/dev/outside"], proxied({}, files), after="observer doctor --json > ~/doctor"
    )
    rules = [finding["rule"] for finding in codex.output("doctor")["findings"]]
    assert (codex.home / "outside").exists() is leaves is ("rule-leaves-sandbox" in rules)
