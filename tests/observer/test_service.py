import plistlib
import subprocess

import pytest

from observer.store import locks
from tests.support.macos import stand_in_launchctl
from tests.support.needs import ROOT, need_tool

LAUNCHD = ("--manager", "launchd")


@pytest.fixture
def launchd(home):
    return stand_in_launchctl(home)


def service(home, verb, *more, **options):
    return home.run("service", verb, *LAUNCHD, *more, **options)


def test_the_life_of_a_launchd_agent(home, launchd):
    plist = home.path / "Library/LaunchAgents/local.sandbox-observer.plist"
    assert service(home, "status").returncode == service(home, "restart").returncode == 1
    assert service(home, "install").returncode == service(home, "install").returncode == 0
    assert launchd()["calls"].count("bootstrap") == 1 and plist.stat().st_mode & 0o022 == 0

    custom = str(home.path / "a <b> & c")
    assert service(home, "install", env={"CLAUDE_CONFIG_DIR": custom}).returncode == 0
    assert launchd()["calls"][-5:-1] == ["bootout", "bootstrap", "bootstrap", "bootstrap"]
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


@pytest.mark.parametrize("status", [112, 125])
def test_no_gui_session_is_explained_and_does_not_stop_an_uninstall(home, launchd, status):
    launchd(no_gui=status)
    for verb in ("install", "status", "restart"):
        done = service(home, verb)
        assert done.returncode == 1 and "no GUI session" in " ".join(done.stderr.split())
    assert service(home, "uninstall").returncode == 0
    assert not list((home.path / "Library/LaunchAgents").iterdir())


@pytest.mark.parametrize("verb", ["install", "restart"])
def test_a_disabled_label_is_enabled(home, launchd, verb):
    service(home, "install")
    launchd(loaded=False, disabled=True)
    assert service(home, verb).returncode == 0 and launchd()["loaded"]


@pytest.mark.parametrize(
    ("printed", "locked", "running"),
    [
        ("state = running\n\tlast exit code = (never exited)", False, True),
        ("state = running\n\tlast exit code = 75: EX_TEMPFAIL", True, True),
        ("state = running\n\tlast exit code = 1", False, False),
        ("state = spawn scheduled\n\tlast exit code = 1", True, False),
        ("state = not running\n\t\tstate = active", False, False),
        ("a new format", True, True),
        ("a new format", False, False),
    ],
)
def test_loaded_is_not_yet_running(home, launchd, printed, locked, running):
    home.file("Library/LaunchAgents/local.sandbox-observer.plist", "")
    launchd(loaded=True, printed=printed)
    home.state.mkdir()
    with locks.lock(home.state / (locks.DAEMON_LOCK if locked else "other"), 0):
        done = service(home, "status")
    assert (done.returncode == 0, "daemon.log" not in done.stdout) == (running, running)


def test_an_install_that_ends_in_a_crash_loop_fails(home, launchd):
    service(home, "install")
    launchd(printed="state = spawn scheduled\n\tlast exit code = 1")
    done = service(home, "install")
    assert done.returncode == 1 and "daemon.log" in done.stderr
    assert "kickstart" in launchd()["calls"]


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
