import json
import os
import subprocess
import sys

import pytest

from tests.support.home import OBSERVER, verdict
from tests.support.kernel import (
    NO_PID,
    Event,
    apparmor,
    append,
    failed_write,
    seatbelt,
    stand_in_log,
    tag,
)
from tests.support.needs import ROOT, need_root
from tests.support.transcripts import block

SEATBELT = f"touch({NO_PID}) deny(1) file-write-create /private/tmp/x"


@pytest.fixture
def log(home):
    path = home.file("audit.log", "")
    home.configure(sources=["claude", "auditd"], audit_log=path)
    return lambda records, at: append(path, Event(records, at).log)


def told(event):
    return event["attribution"], event["basis"], event["session"], event["command"]


def test_time_and_directory_give_tooling(home, log):
    session = home.session()
    session.bash("./quiet")
    log(failed_write("/opt/x"), session.time - 0.05)
    (event,) = home.events()
    assert told(event) == ("tooling", "time and directory", session.id, "./quiet")


def test_a_failed_call_with_no_command_is_background(home, log):
    session = home.session()
    session.bash("ls")
    log(failed_write("/opt/elsewhere", cwd="/srv"), session.time - 0.05)
    session.unsandboxed("./free")
    log(failed_write("/opt/unsandboxed"), session.time - 0.05)
    log(failed_write("/opt/later"), session.time + 5)
    report = home.report()
    assert (verdict(report), report["left_out"]["background"]) == (("ok", 0, 0), 3)


def test_two_sessions_are_never_confused(home, log):
    sessions = [home.session(cwd=cwd) for cwd in ("/home/dev/a", "/home/dev/a", "/home/dev/b")]
    for session in sessions:
        call = session.call(f"make {session.id[:4]}")
        session.time += 5
        session.result(call)
    log(failed_write("/opt/a", cwd="/home/dev/a"), sessions[0].time - 2)
    log(failed_write("/opt/b", cwd="/home/dev/b/sub"), sessions[0].time - 1)
    assert [event["session"] for event in home.events()] == [None, sessions[2].id]


def test_other_users_snaps_browsers_and_daemons_are_background(home, log):
    session = home.session()
    session.bash("make")
    for records in (
        failed_write("/opt/x", uid=os.getuid() + 1),
        apparmor("/a", uid=os.getuid() + 1),
        apparmor("/a", profile="snap.node.node", comm="node"),
        apparmor("/a", comm="firefox"),
        apparmor("/a", comm="cupsd"),
    ):
        log(records, session.time - 0.05)
    assert [event["attribution"] for event in home.events("--all")] == ["background"] * 5


@pytest.mark.parametrize("first", ["claude", "auditd"])
@pytest.mark.parametrize("kernel", [("/opt/d/x", "CREATE"), ("/opt/d/", "PARENT")])
def test_one_denial_in_two_sources_is_one_event(home, log, first, kernel):
    session = home.session()
    session.bash(
        "mkdir /opt/d/x", "mkdir: cannot create directory '/opt/d/x': Read-only file system", True
    )
    log(failed_write(kernel[0], cwd="/opt", role=kernel[1], comm="mkdir"), session.time - 0.05)
    home.report("--source", first)
    (event,) = home.events()
    assert told(event) == ("session", "transcript", session.id, "mkdir /opt/d/x")
    assert (event["sources"], event["evidence"]) == (["claude", "auditd"], "recorded")
    assert (event["target"], event["pid"], event["count"]) == ("/opt/d/x", NO_PID, 1)
    assert b"ARGV-SECRET" not in home.stored_bytes()


@pytest.mark.parametrize("payload", ["call", "command", "opaque"])
def test_each_kind_of_tag_finds_its_command(home, payload):
    session = home.session(cwd="/Users/alex/app")
    call = session.bash("touch /tmp/x 2>/dev/null")
    text = {"call": call, "command": "touch /tmp/x 2>/dev/null", "opaque": "a04e9f37" * 6}[payload]
    stand_in_log(home, seatbelt(f"Sandbox: {SEATBELT}\n{tag(text)}", session.time - 0.05))
    (event,) = home.events()
    assert told(event) == ("session", "tag", session.id, "touch /tmp/x 2>/dev/null")


def test_error_text_block_and_kernel_row_are_one_event(home):
    session = home.session(cwd="/Users/alex/app")
    output = "touch: /tmp/x: Operation not permitted\n" + block(SEATBELT)
    session.bash("touch /tmp/x", output, True, toolResultRemedy={"kind": "sandbox_violation"})
    stand_in_log(home, seatbelt(f"Sandbox: {SEATBELT}", session.time - 0.05))
    (event,) = home.events()
    assert (event["sources"], event["count"]) == (["claude", "unified-log"], 1)


@pytest.mark.parametrize(
    ("pid", "target", "count"),
    [(NO_PID, "/opt/x", 1), (NO_PID + 1, "/opt/x", 2), (NO_PID, "/opt/y", 2)],
)
def test_sandboxds_report_is_dropped_only_for_the_same_process_and_target(home, pid, target, count):
    row = "Sandbox: touch({}) deny(1) file-write-create {}"
    sandboxd = {"processID": 321, "processImagePath": "/usr/libexec/sandboxd"}
    report = seatbelt(row.format(pid, target) + "\nViolation: deny(1)", **sandboxd)
    stand_in_log(home, seatbelt(row.format(NO_PID, "/opt/x")) + report)
    assert home.report()["count"] == count


def test_a_row_that_fits_two_commands_errors_is_merged_with_neither(home, log):
    sessions = [home.session(), home.session()]
    for session in sessions:
        call = session.call("touch /opt/x")
        session.time += 5
        session.result(call, "touch: cannot touch '/opt/x': Read-only file system", True)
    log(failed_write("/opt/x"), sessions[0].time - 2)
    assert {(*event["sources"], event["session"]) for event in home.events()} == {
        ("auditd", None),
        ("claude", sessions[0].id),
        ("claude", sessions[1].id),
    }


@pytest.mark.parametrize(
    ("command", "attribution"), [("make", "background"), ("find ~ 2>/dev/null", "tooling")]
)
def test_a_privacy_refusal_is_the_agents_only_if_it_ran_that_tool(home, command, attribution):
    session = home.session(cwd="/Users/alex/app")
    session.bash(command)
    row = f"System Policy: find({NO_PID}) deny(1) file-read-data /Users/alex/Documents"
    stand_in_log(home, seatbelt(row, session.time - 30) + seatbelt(row, session.time - 0.05))
    assert [event["attribution"] for event in home.events("--all")] == ["background", attribution]


LIVE = """
import json, os, subprocess, sys, time
from tests.support.kernel import Event, append, failed_write
log, claude, observer = sys.argv[1:]

def spawn(script, **env):
    return subprocess.Popen(["/bin/sh", "-c", script], env=env, stdout=subprocess.PIPE)

inside = spawn("exec sleep 60", SANDBOX_RUNTIME="1", CLAUDE_CODE_SESSION_ID="one", KEY="hunter2")
scrubbed = spawn("env -i sleep 60 & echo $!; wait", SANDBOX_RUNTIME="1", CLAUDE_CODE_SESSION_ID="two")
client = spawn("SANDBOX_RUNTIME=1 sleep 60 & echo $!; wait")
free = spawn("exec sleep 60", CLAUDE_CODE_SESSION_ID="four")
os.makedirs(f"{claude}/sessions")
json.dump({"sessionId": "three"}, open(f"{claude}/sessions/{client.pid}.json", "w"))
time.sleep(0.3)
for name, pid, fields, ago in (
    ("inside", inside.pid, {}, 0),
    ("scrubbed", int(scrubbed.stdout.readline()), {}, 0),
    ("client", int(client.stdout.readline()), {}, 0),
    ("parent", 30000, {"ppid": inside.pid}, 0),
    ("free", free.pid, {}, 0),
    ("reused", inside.pid, {}, 60),
    ("renamed", inside.pid, {"comm": "other"}, 0),
):
    records = failed_write(f"/{name}", pid=pid, **{"comm": "sleep"} | fields)
    append(log, Event(records, time.time() - ago).log)
subprocess.run([observer, "events", "--all", "--json"])
"""


def events_of(home, script):
    """Run a script that starts processes and lists events, where it sees no other process."""
    need_root()
    private = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    argv = [*private, sys.executable, "-c", script, home.path / "audit.log", home.claude, OBSERVER]
    output = subprocess.check_output(argv, env=home.env, cwd=ROOT, text=True, timeout=120)
    return [json.loads(line) for line in output.splitlines()]


def test_live_processes_prove_the_session(home, log):
    events = events_of(home, LIVE)
    assert {e["target"]: (e["attribution"], e["session"]) for e in events} == {
        "/inside": ("session", "one"),
        "/scrubbed": ("session", "two"),
        "/client": ("session", "three"),
        "/parent": ("session", "one"),
        "/free": ("background", None),
        "/reused": ("background", None),
        "/renamed": ("background", None),
    }
    assert b"hunter2" not in home.stored_bytes()


# An empty environment stands for one of Apple's programs, and `timeout` for an MCP server.
DESCENDANTS = """
import json, os, subprocess, sys, time
from tests.support.kernel import Event, append, seatbelt, tag
log, claude, observer = sys.argv[1:]
os.makedirs(f"{claude}/sessions")

def descendant(wrapper):
    script = wrapper + " sh -c 'echo $$; exec $0 sleep 99' \\"$0\\"; :"
    def start(last=""):
        client = subprocess.Popen(["sh", "-c", script, last or "env"], stdout=subprocess.PIPE)
        json.dump({"sessionId": "s"}, open(f"{claude}/sessions/{client.pid}.json", "w"))
        return int(client.stdout.readline())
    return start

server = descendant("CLAUDE_CODE_SESSION_ID=s timeout 99")
shell = descendant("CLAUDE_CODE_SESSION_ID=s sh -c '\\"$@\\"; :' sh")
free, apple_free, apple, tagged = server(), server("env -i"), shell("env -i"), server()
inside = shell("env SANDBOX_RUNTIME=1")
time.sleep(1)
for name, pid, prefix, suffix in (
    ("free", free, "Sandbox", ""),
    ("apple-under-server", apple_free, "Sandbox", ""),
    ("apple-under-shell", apple, "Sandbox", ""),
    ("tagged", tagged, "Sandbox", "\\n" + tag("sleep 99")),
    ("summary", tagged, "2 duplicate reports for Sandbox", ""),
    ("privacy-free", free, "System Policy", ""),
    ("privacy-inside", inside, "System Policy", ""),
):
    row = f"{prefix}: sleep({pid}) deny(1) file-read-data /{name}{suffix}"
    append(os.environ["HOME"] + "/log.rows", seatbelt(row, time.time()))
for name, pid, profile in (
    ("apparmor-free", free, "p"),
    ("apparmor-inside", inside, "p"),
    ("setup", free, "unprivileged_userns"),
):
    body = f'apparmor="DENIED" operation="open" profile="{profile}" name="/{name}" pid={pid}'
    append(log, Event([("AVC", body + ' comm="sleep" denied_mask="r"')]).log)
subprocess.run([observer, "events", "--all", "--json"])
"""


def test_a_descendant_of_the_client_outside_its_sandbox_is_background(home, log):
    stand_in_log(home, sources=["unified-log", "auditd"], audit_log=home.path / "audit.log")
    assert {event["target"]: event["basis"] for event in events_of(home, DESCENDANTS)} == {
        "/free": None,
        "/apple-under-server": None,
        "/apple-under-shell": "process",
        "/tagged": "tag",
        "/summary": "tag",
        "/privacy-free": None,
        "/privacy-inside": "process",
        "/apparmor-free": None,
        "/apparmor-inside": "process",
        "/setup": "process",
    }
