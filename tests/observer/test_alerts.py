"""The real daemon, with stand-ins for the programs that alerts go to."""

import json
import os
import time

import psutil
import pytest

from tests.observer import test_daemon
from tests.observer.test_daemon import PATIENCE
from tests.support.home import wait_for
from tests.support.kernel import append

daemon = test_daemon.daemon
DAY = 86400
# It notes each call. A file named `fail`, `hang` or `wait` beside it says how the call ends.
RECEIVER = """
import json, os, sys, time
from pathlib import Path

here = Path(__file__).parent
mode = next((name for name in ("fail", "hang") if (here / name).exists()), "taken")
call = {"alert": json.load(sys.stdin), "argv": sys.argv[1:], "mode": mode, "pid": os.getpid()}
call |= {"cwd": os.getcwd(), "env": dict(os.environ)}
with open(here / "calls", "a") as file:
    file.write(json.dumps(call) + "\\n")
while mode == "hang" or (here / "wait").exists():
    time.sleep(0.05)
sys.exit(mode == "fail")
"""


class Receiver:
    def __init__(self, home, name):
        self.path = home.program(name, RECEIVER)
        self.directory = self.path.parent

    def calls(self, mode="taken"):
        path = self.directory / "calls"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [call for call in map(json.loads, lines) if call["mode"] == mode]

    def alerts(self):
        return [call["alert"] for call in self.calls()]

    def told(self):
        return [(a["alert"], e.get("target")) for a in self.alerts() for e in a["events"]]

    def await_target(self, target):
        wait_for(lambda: target in [name for _, name in self.told()], PATIENCE)


def sandbox(home, enabled=True, strict=False, protected=("~/config.toml", "~/safe")):
    network = {"deniedDomains": ["*.denied.test"], "strictAllowlist": strict}
    settings = {"enabled": enabled, "network": network, "filesystem": {"denyWrite": protected}}
    home.settings({"sandbox": settings | dict.fromkeys(("bwrapPath", "socatPath"), "/bin/sh")})


def configure(home, **keys):
    home.configure(sources=["claude"], **keys)


def live(home, **options):
    return home.session(ago=0, **options)


def stop(daemon):
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == 0


def drain(home, receiver):
    """What was told before a last alarm, which shows that the daemon has got that far."""
    last = f"last{time.time_ns()}.denied.test:443"
    live(home).refuse(last)
    receiver.await_target(last)
    time.sleep(0.7)
    return [item for item in receiver.told() if not (item[1] or "").startswith("last")]


@pytest.fixture
def receiver(home):
    found = Receiver(home, "safe/command/alert")
    sandbox(home)
    configure(home, alert_command=[found.path])
    yield found
    (found.directory / "wait").unlink(missing_ok=True)


def test_alarms_are_told_and_ordinary_denials_and_history_are_not(home, daemon, receiver):
    home.session(ago=20).refuse("before.denied.test")
    home.session(ago=20).unsandboxed("make")
    daemon.start()
    session = live(home)
    session.refuse("ordinary.test")
    session.refuse("a.denied.test")
    session.refuse("a.denied.test")
    key = "/home/dev/.ssh/id_rsa"
    session.bash(f"cat {key}", f"cat: {key}: No such file or directory", failed=True)
    session.unsandboxed("docker ps", retry=True)
    assert sorted(drain(home, receiver)) == [("alarm", key), ("alarm", "a.denied.test:443")]
    events = {event["target"]: event for alert in receiver.alerts() for event in alert["events"]}
    event = events["a.denied.test:443"]
    assert event["session"] == session.id and "deny list" in event["why"]


def test_they_are_off_until_asked_for_and_the_time_off_is_not_told(home, daemon, receiver):
    daemon.start()
    drain(home, receiver)
    stop(daemon)
    configure(home)
    daemon.start()
    home.session(ago=1).refuse("off.denied.test")
    wait_for(lambda: "off.denied.test:443" in daemon.stored())
    stop(daemon)
    configure(home, alert_command=[receiver.path])
    daemon.start()
    assert drain(home, receiver) == []


def test_a_restart_loses_and_repeats_nothing(home, daemon, receiver):
    daemon.start()
    live(home).refuse("a.denied.test")
    receiver.await_target("a.denied.test:443")
    stop(daemon)
    live(home).refuse("b.denied.test")
    daemon.start()
    assert drain(home, receiver) == [("alarm", "a.denied.test:443"), ("alarm", "b.denied.test:443")]


def test_a_program_that_succeeds_after_the_daemon_is_killed_is_not_run_again(
    home, daemon, receiver
):
    (receiver.directory / "wait").touch()
    daemon.start()
    live(home).refuse("a.denied.test")
    receiver.await_target("a.denied.test:443")
    daemon.kill()
    daemon.start()
    wait_for(lambda: daemon.records("alert not delivered"), PATIENCE)
    (receiver.directory / "wait").unlink()
    assert drain(home, receiver) == [("alarm", "a.denied.test:443")]
    stop(daemon)
    assert home.run("purge", "--yes").returncode == 0 and not home.state.exists()


@pytest.mark.parametrize("mode", ["fail", "hang"])
def test_a_broken_command_holds_up_nothing_and_gets_the_alert_later(home, daemon, receiver, mode):
    desktop = Receiver(home, "safe/desktop/notify-send")
    home.env["PATH"] = f"{desktop.directory}:{home.env['PATH']}"
    configure(home, alert_command=[receiver.path], alert_desktop=True, tool_timeout=600)
    (receiver.directory / mode).touch()
    daemon.start()
    live(home).refuse("a.denied.test")
    first = wait_for(lambda: receiver.calls(mode), PATIENCE)[0]
    live(home).refuse("b.denied.test")
    desktop.await_target("b.denied.test:443")
    stop(daemon)
    (receiver.directory / mode).unlink()
    daemon.start()
    both = [("alarm", "a.denied.test:443"), ("alarm", "b.denied.test:443")]
    assert drain(home, receiver) == drain(home, desktop) == both
    assert receiver.alerts()[0] == first["alert"]


def test_a_hanging_command_is_ended_and_tried_again(home, daemon, receiver):
    configure(home, alert_command=[receiver.path], tool_timeout=2)
    (receiver.directory / "hang").touch()
    daemon.start()
    live(home).refuse("a.denied.test")
    pid = wait_for(lambda: receiver.calls("hang"), PATIENCE)[0]["pid"]
    (receiver.directory / "hang").unlink()
    receiver.await_target("a.denied.test:443")
    assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_a_burst_is_grouped(home, daemon, receiver):
    daemon.start()
    session = live(home)
    hosts = [[f"h{n}-{i}.denied.test:443" for i in range(10)] for n in range(10)]
    session.write(b"".join(session.result_line(names[0], refused=names) for names in hosts))
    wait_for(lambda: sum(alert["count"] for alert in receiver.alerts()) == 100, PATIENCE)
    (alert,) = receiver.alerts()
    assert len(alert["events"]) == 20 and alert["text"].endswith("and 97 more")


@pytest.mark.parametrize(
    ("days", "strict", "told"),
    [((4, 3, 2), False, True), ((3, 2), False, False), ((2,), True, True)],
)
def test_a_new_host_is_told_once_the_hosts_have_settled(home, daemon, receiver, days, strict, told):
    sandbox(home, strict=strict)
    for day in days:
        home.session(ago=day * DAY).reach("known.test")
    daemon.start()
    live(home).reach("known.test:8443", "reached.test")
    live(home).refuse("refused.test")
    drain(home, receiver)
    stop(daemon)
    daemon.start()
    live(home).reach("reached.test", "refused.test")
    expected = [("new-host", "reached.test:443"), ("new-host", "refused.test:443")]
    assert sorted(drain(home, receiver)) == (expected if told else [])


def test_a_host_that_a_command_declares_in_auto_mode_is_new_too(home, daemon, receiver):
    sandbox(home, strict=True)
    daemon.start()
    session = live(home, mode="auto")
    session.result(session.call("make", allowed_domains=["declared.test"]))
    assert drain(home, receiver) == [("new-host", "declared.test")]


def test_only_the_chosen_kinds_are_told(home, daemon, receiver):
    sandbox(home, strict=True)
    configure(home, alert_command=[receiver.path], alert_on=["alarm"])
    daemon.start()
    live(home).refuse("new.test")
    live(home, policy=None).unsandboxed("make")
    assert drain(home, receiver) == []


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda home: sandbox(home, enabled=False), "disables it"),
        (lambda home: append(home.settings_file, ","), "which is invalid"),
        (lambda home: home.settings_file.unlink(), "no settings file"),
        (
            lambda home: home.settings({"sandbox": {"enabled": False}}, "settings.local.json"),
            "local",
        ),
    ],
)
def test_settings_that_switch_the_sandbox_off_are_told_once(home, daemon, receiver, change, why):
    home.session(cwd=home.project).bash("make")
    # Such a session could write the program, once the settings' rules are gone.
    home.session(cwd=home.path).bash("make")
    daemon.start()
    drain(home, receiver)
    change(home)
    wait_for(lambda: ("sandbox-off", None) in receiver.told(), PATIENCE)
    assert why in receiver.alerts()[-1]["text"]
    stop(daemon)
    daemon.start()
    live(home).refuse("webhook.site")
    receiver.await_target("webhook.site:443")
    assert receiver.told().count(("sandbox-off", None)) == 1


def test_settings_that_changed_while_the_daemon_was_down_are_told(home, daemon, receiver):
    daemon.start()
    drain(home, receiver)
    stop(daemon)
    sandbox(home, enabled=False)
    daemon.start()
    assert drain(home, receiver) == [("sandbox-off", None)]


@pytest.mark.parametrize("enabled", [True, False])
def test_a_session_with_no_sandbox_is_told_once_if_one_is_wanted(home, daemon, receiver, enabled):
    sandbox(home, enabled)
    daemon.start()
    session = live(home, policy=None)
    session.unsandboxed("make")
    drain(home, receiver)
    stop(daemon)
    session.unsandboxed("make test")
    daemon.start()
    assert drain(home, receiver) == [("sandbox-off", None)] * enabled


def test_the_program_gets_nothing_of_the_project(home, daemon, receiver):
    home.env |= {"PYTHONPATH": str(home.project), "PATH": f"{home.project}:{home.env['PATH']}"}
    configure(home, alert_command=["~/safe/command/alert", "$(id) ; *"])
    daemon.start()
    drain(home, receiver)
    (call,) = receiver.calls()
    assert call["cwd"] == "/" and call["argv"] == ["$(id) ; *"]
    assert "PYTHONPATH" not in call["env"] and str(home.project) not in call["env"]["PATH"]


def test_a_notifier_in_a_project_is_passed_over(home, daemon):
    planted = Receiver(home, "project/bin/notify-send")
    real = Receiver(home, "safe/desktop/notify-send")
    sandbox(home)
    home.env["PATH"] = os.pathsep.join(["bin", str(planted.directory), str(real.directory)])
    configure(home, alert_desktop=True)
    daemon.start()
    drain(home, real)
    assert not planted.calls() and "denied.test:443" in real.calls()[0]["argv"][-1]


def test_alerts_wait_while_the_sandbox_could_write_the_config(home, daemon, receiver):
    sandbox(home, protected=["~/safe"])
    daemon.start()
    live(home).refuse("a.denied.test")
    wait_for(lambda: daemon.records("alert not delivered"), PATIENCE)
    assert "config.toml" in daemon.records("alerts are held")[0]["reason"] and not receiver.calls()
    sandbox(home)
    receiver.await_target("a.denied.test:443")


@pytest.mark.parametrize(("command", "code"), [("daemon", 1), ("report", 2), ("status", 2)])
def test_nothing_runs_a_log_command_that_the_sandbox_could_have_chosen(home, command, code):
    sandbox(home, protected=["~/safe"])
    program = home.program("safe/log", f"open({str(home.path / 'ran')!r}, 'w')")
    home.configure(sources=["claude", "unified-log"], log_command=program)
    done = home.run(command)
    assert done.returncode == code and "`log_command` is not safe" in done.stdout + done.stderr
    assert not (home.path / "ran").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"alert_command": "/bin/true"},
        {"alert_command": ["alert"]},
        {"alert_command": ["/bin/true", "\0"]},
        {"alert_on": ["everything"]},
    ],
)
def test_a_bad_setting_is_named(home, keys):
    configure(home, **keys)
    done = home.run("config")
    assert done.returncode == 4 and next(iter(keys)) in done.stderr
