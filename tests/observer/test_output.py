"""`propose --output`, in each scope."""

import json

import pytest

from observer.cli.main import run

PLACES = {
    "flag": "stage2.json",
    "managed": "managed-settings.json",
    "project": ".claude/settings.json",
    "local": ".claude/settings.local.json",
}


@pytest.fixture
def home(home):
    for name in (".ssh/id_ed25519", ".netrc", ".aws/credentials"):
        home.file(name, "")
    home.run("init", "--apply", "--yes")
    home.session(ago=0).reach("a.test")
    return home


def write(home, name, *arguments):
    done = home.run("propose", "--output", name, "--yes", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads((home.project / name).read_text())["sandbox"], done.stderr


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("scope", PLACES)
def test_doctor_passes_it_in_its_scope(home, scope, exists):
    if exists:
        home.file(f"project/{PLACES[scope]}", '{"model": "m"}')
    sandbox, said = write(home, PLACES[scope])
    assert sandbox["network"]["allowedDomains"] == ["a.test"]
    assert sandbox["network"].get("strictAllowlist", False) == (scope in ("flag", "managed"))
    findings = home.json("doctor", "--settings", PLACES[scope], "--scope", scope)["findings"]
    serious = [f for f in findings if f["severity"] != "info" and f["rule"] != "missing-dependency"]
    assert serious == [] and "flags it" not in said.replace("flags it (missing-dependency)", "")


def test_a_project_gets_none_of_the_users_grants(home):
    user = json.loads(home.settings_file.read_text())
    user["sandbox"] |= {"excludedCommands": ["docker *"], "allowAppleEvents": True}
    user["sandbox"]["filesystem"]["allowWrite"] = ["~/scratch"]
    home.settings(user)
    sandbox, _ = write(home, PLACES["project"])
    assert sandbox.keys() == {"enabled", "network", "filesystem"}
    assert sandbox["filesystem"].keys() == {"denyRead"}
    assert write(home, PLACES["flag"])[0]["excludedCommands"] == ["docker *"]


@pytest.mark.parametrize(
    ("name", "arguments", "words"),
    [
        (PLACES["flag"], [], "only with `claude --settings"),
        (PLACES["managed"], [], "only as /"),
        (PLACES["project"], [], "ignores strictAllowlist in project"),
        (PLACES["local"], [], "ignores strictAllowlist in local"),
        ("settings.local.json", [], "only as .claude/settings.local.json"),
        ("team.json", ["--scope", "project"], "only as .claude/settings.json"),
        ("../.claude/settings.local.json", [], "no user scope"),
    ],
)
def test_it_says_what_the_client_would_ignore(home, name, arguments, words):
    assert words in write(home, name, *arguments)[1]


def test_strict_mode_would_drop_a_projects_hosts(home):
    home.run("propose", "--apply", "--force", "--yes")
    assert "ignores the hosts of local settings" in write(home, PLACES["local"])[1]


def test_a_flaw_of_the_users_own_is_named(home):
    home.settings({"sandbox": {"enabled": True, "excludedCommands": ["docker"]}})
    assert "flags it (bare-exclusion)" in write(home, PLACES["flag"])[1]


def test_a_managed_only_list_would_ignore_it(home, monkeypatch, capsys):
    only = {"sandbox": {"network": {"allowManagedDomainsOnly": True}}}
    managed = home.file("managed/managed-settings.json", json.dumps(only))
    monkeypatch.setattr("observer.agents.claude.profile.managed_dir", lambda: managed.parent)
    monkeypatch.chdir(home.project)
    for name, value in home.env.items():
        monkeypatch.setenv(name, value)
    assert run(["propose", "--output", "stage2.json"]) == 0
    assert "allowManagedDomainsOnly" in capsys.readouterr().err
    assert run(["propose", "--output", str(managed), "--yes"]) == 0
    assert "The client" not in capsys.readouterr().err
