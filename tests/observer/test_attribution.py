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


def test_live_processes_prove_the_session(home, log):
    need_root()
    private = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]
    argv = [*private, sys.executable, "-c", LIVE, home.path / "audit.log", home.claude, OBSERVER]
    output = subprocess.check_output(argv, env=home.env, cwd=ROOT, text=True)
    events = [json.loads(line) for line in output.splitlines()]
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
