import sys

import pytest


@pytest.fixture(autouse=True)
def settings(home):
    for name in ("bwrap", "socat"):
        home.file(f"bin/{name}", "").chmod(0o755)
    home.env["PATH"] = str(home.path / "bin")
    network = {
        "strictAllowlist": True,
        "allowedDomains": ["*.a.test"],
        "deniedDomains": ["no.a.test"],
    }
    filesystem = {"denyRead": ["~/private"], "allowWrite": ["~/out"]}
    sandbox = {
        "enabled": True,
        "autoAllowBashIfSandboxed": True,
        "excludedCommands": ["docker *"],
        "network": network,
        "filesystem": filesystem,
    }
    permissions = {"deny": ["Bash(git push *)"], "ask": ["Bash(rm *)"], "allow": ["Bash(git *)"]}
    home.settings({"sandbox": sandbox, "permissions": permissions})
    home.settings({"sandbox": {"network": {"allowedDomains": ["project.test"]}}}, "settings.json")


@pytest.mark.parametrize(
    ("what", "subject", "verdict", "rule"),
    [
        ("host", "X.a.test.:8443", "allow", "*.a.test"),
        ("host", "https://x.a.test/path", "allow", "*.a.test"),
        ("host", "no.a.test", "deny", "no.a.test"),
        ("host", "a.test", "deny", True),
        ("read", "~/private/x", "deny", "~/private"),
        ("read", "/etc/hosts", "allow", None),
        ("write", "~/out/x", "allow", "~/out"),
        ("write", "new.txt", "allow", None),
        ("write", ".git/hooks/pre-commit", "deny", None),
        ("write", "../x", "deny", None),
        ("command", "git diff && git push", "deny", "Bash(git push *)"),
        ("command", "echo 'git push'", "allow", True),
        ("command", "ls | xargs rm -f", "ask", "Bash(rm *)"),
        ("command", "docker ps", "ask", None),
    ],
)
def test_the_verdict_and_its_rule(home, what, subject, verdict, rule):
    result = home.json("explain", what, subject)
    assert (result["verdict"], result["rule"] and result["rule"]["value"]) == (verdict, rule)
    if rule:
        line = home.settings_file.read_text().splitlines()[result["rule"]["line"] - 1]
        assert (
            result["rule"]["file"] == str(home.settings_file) and str(rule).lower() in line.lower()
        )


@pytest.mark.parametrize(
    ("keys", "what", "subject", "verdict"),
    [
        ({}, "read", "~/.ssh/id", "deny"),
        ({}, "read", "~/.ssh/id.pub", "allow"),
        ({"credentials": {"preset": "none"}}, "read", "~/.ssh/id", "allow"),
        ({"filesystem": {"deny": ["~/a"]}}, "read", "~/a/b", "deny"),
        ({"filesystem": {"deny": [{"path": "~/project/a", "access": "write"}]}}, "read", "a", "allow"),
        ({"filesystem": {"deny": [{"path": "~/project/a", "access": "write"}]}}, "write", "a", "deny"),
        ({"filesystem": {"allow": [{"path": ["~/a"]}]}}, "write", "~/a/b", "allow"),
        ({"filesystem": {"allow": ["~/a"], "ask": ["~/a"]}}, "write", "~/a/b", "ask"),
        ({"network": {"deny": [{"domain": ["a.test"]}]}}, "host", "a.test", "deny"),
        ({"network": {"deny": [{"domain": "a.test", "path": "/x"}]}}, "host", "a.test", "ask"),
        ({"network": {"deny": [7]}}, "host", "a.test", "deny"),
        ({}, "command", "make", "ask"),
    ],
)  # fmt: skip
def test_keys_beyond_the_common_ones(home, keys, what, subject, verdict):
    home.settings({"sandbox": {"enabled": True} | keys})
    assert home.json("explain", what, subject)["verdict"] == verdict


@pytest.mark.skipif(sys.platform != "linux", reason="macOS needs no helper")
def test_without_a_helper_nothing_is_denied(home):
    (home.path / "bin/socat").unlink()
    result = home.json("explain", "host", "no.a.test")
    assert result["verdict"] == "allow" and "socat" in result["why"]


def test_an_exclusion_of_everything_opens_hosts_and_spares_only_simple_commands(home):
    sandbox = {"enabled": True, "excludedCommands": ["*"], "network": {"deniedDomains": ["a.test"]}}
    home.settings({"sandbox": sandbox})
    assert home.json("explain", "host", "a.test")["verdict"] == "allow"
    leaves = [home.json("explain", "command", c)["leaves_sandbox"] for c in ("id", "id > a")]
    assert leaves == [True, False]


def test_a_command_gets_one_answer(home):
    assert home.run("explain", "command", "docker ps").stdout.startswith("ASK, outside the sandbox")
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["docker"]}})
    text = home.run("explain", "command", "docker ps").stdout
    assert text.startswith("ASK, in the sandbox") and '"docker *"' in text and "deny" not in text


def test_a_project_entry_that_strict_drops_is_named(home):
    assert "does not count" in home.run("explain", "host", "project.test").stdout.replace("\n ", "")


def test_a_link_is_judged_by_where_it_leads(home):
    (home.project / "link").symlink_to(home.path / "private")
    assert home.json("explain", "read", "link/x")["verdict"] == "deny"


def test_each_part_and_whether_it_leaves_the_sandbox(home):
    result = home.json("explain", "command", "git diff && git push")
    assert [(d["about"], d["verdict"]) for d in result["details"][:2]] == [
        ("git diff", "allow"),
        ("git push", "deny"),
    ]
    leaves = [
        home.json("explain", "command", text)["leaves_sandbox"]
        for text in ("docker ps", "docker ps | head", "for a in b; do docker ps; done")
    ]
    assert leaves == [True, False, False]


def test_what_was_observed_is_unknown_and_not_zero_without_verdicts(home):
    home.session().refuse("b.test")
    observed = home.json("explain", "host", "b.test")["observed"]
    assert (observed["denied"], observed["reached"], observed["command"]) == (
        1,
        None,
        "curl https://b.test",
    )


def test_a_blind_kernel_source_says_nothing_about_a_host(home):
    home.session().reach("x.a.test")
    home.configure(sources=["claude", "auditd"], audit_log=home.path / "gone.log")
    observed = home.json("explain", "host", "x.a.test")["observed"]
    assert (observed["reached"], observed["denied"], observed["incomplete"]) == (1, 0, None)
    assert home.json("explain", "write", "/opt/x")["observed"]["denied"] is None
    assert "strictAllowlist: true" in home.run("explain", "host", "a.test").stdout
