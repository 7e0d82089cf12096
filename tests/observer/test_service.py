import json
import plistlib
import subprocess

import pytest

from tests.support.needs import ROOT, need_tool

LAUNCHD = ("--manager", "launchd")
# launchctl's own statuses: 3 and 113 for an agent that is not loaded, 5 while one is still
# there, and 125 with no GUI session.
LAUNCHCTL = """
import json, os, sys
path = os.environ["HOME"] + "/launchd.json"
state, verb = json.load(open(path)), sys.argv[1]
state["calls"].append(verb)
if not state["gui"]:
    status = 125
elif verb == "bootstrap":
    status = 5 if state["loaded"] or state["unloading"] else 0
    state["unloading"] = max(state["unloading"] - 1, 0)
    state["loaded"] |= status == 0
elif verb == "bootout":
    status = 0 if state["loaded"] else 3
    state["unloading"], state["loaded"] = 2 * state["loaded"], False
else:
    status = 0 if state["loaded"] else 113
json.dump(state, open(path, "w"))
sys.exit(status)
"""


@pytest.fixture
def launchd(home):
    home.program("bin/launchctl", LAUNCHCTL)
    home.env["PATH"] = str(home.path / "bin")
    path = home.file(
        "launchd.json", json.dumps({"gui": True, "loaded": False, "unloading": 0, "calls": []})
    )
    return lambda: json.loads(path.read_text())


def service(home, verb, *more, **options):
    return home.run("service", verb, *LAUNCHD, *more, **options)


def test_the_life_of_a_launchd_agent(home, launchd):
    plist = home.path / "Library/LaunchAgents/local.sandbox-observer.plist"
    assert service(home, "status").returncode == service(home, "restart").returncode == 1
    assert service(home, "install").returncode == service(home, "install").returncode == 0
    assert launchd()["calls"].count("bootstrap") == 1 and plist.stat().st_mode & 0o022 == 0

    custom = str(home.path / "a <b> & c")
    assert service(home, "install", env={"CLAUDE_CONFIG_DIR": custom}).returncode == 0
    assert launchd()["calls"][-4:] == ["bootout", "bootstrap", "bootstrap", "bootstrap"]
    agent = plistlib.loads(plist.read_bytes())
    assert agent["EnvironmentVariables"]["CLAUDE_CONFIG_DIR"] == custom
    assert agent["EnvironmentVariables"]["OBSERVER_STATE_DIR"] == str(home.state)
    assert agent["KeepAlive"] and home.state.is_dir() and "ProcessType" not in agent
    assert (
        subprocess.run(
            [*agent["ProgramArguments"], "--help"], env={}, capture_output=True
        ).returncode
        == 0
    )

    assert service(home, "restart").returncode == service(home, "status").returncode == 0
    home.report()
    assert service(home, "uninstall").returncode == service(home, "uninstall").returncode == 0
    assert not plist.exists() and not launchd()["loaded"] and (home.state / "store.db").exists()


def test_no_gui_session_is_explained(home, launchd):
    home.file("launchd.json", json.dumps(launchd() | {"gui": False}))
    done = service(home, "install")
    assert done.returncode == 1 and "no GUI session" in done.stderr


@pytest.mark.parametrize("manager", ["launchd", "systemd"])
@pytest.mark.parametrize("verb", ["install", "status", "restart", "uninstall"])
def test_a_dry_run_changes_nothing(home, launchd, manager, verb):
    before = sorted(home.path.rglob("*"))
    done = home.run("service", verb, "--dry-run", "--manager", manager)
    assert done.returncode == 0 and (verb == "status" or "Would run" in done.stdout)
    assert sorted(home.path.rglob("*")) == before and launchd()["calls"] == []


def test_the_unit_passes_systemd_analyze_and_a_path_stays_one_value(home):
    need_tool("systemd-analyze")
    hostile = {"CLAUDE_CONFIG_DIR": '/a "b" %h $HOME\nExecStartPre=/bin/false'}
    lines = home.run(
        "service", "install", "--dry-run", "--manager", "systemd", env=hostile
    ).stdout.splitlines()
    assert not any(line.startswith("ExecStartPre") for line in lines)
    unit = home.file("observer.service", "\n".join(lines))
    env = home.env | {"XDG_RUNTIME_DIR": str(home.path)}
    done = subprocess.run(
        ["systemd-analyze", "--user", "verify", unit], env=env, capture_output=True, text=True
    )
    assert done.returncode == 0 and "observer.service" not in done.stderr


def test_the_definitions_have_one_source():
    for top, name in (("systemd", "observer.service"), ("launchd", "local.sandbox-observer.plist")):
        assert (ROOT / "observer/service" / name).resolve() == ROOT / top / name
