import gzip
import json
import os
import re
import subprocess
import time
from collections import Counter

import pytest

from tests.support.home import targets, verdict
from tests.support.kernel import (
    Event,
    apparmor,
    append,
    build_journal,
    failed_write,
    journal_entry,
    logins,
)
from tests.support.needs import need_tool, shared, shared_cases
from tests.support.stores import read_saved


def sightings(path):
    batches = read_saved(path)
    return [sighting for batch in batches for sighting in getattr(batch, "sightings", ())]


def denial(home, *records):
    found = sightings(home.file("one.log", Event(list(records)).log))
    return [(s.kind, s.operation, s.target) for s in found]


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("srt-deny-rules.audit.log", 19),
        ("srt-deny-rules.journal.json", 19),
        ("srt-deny-rules.journal.export", 19),
        ("bwrap-interleaved.audit.log", 120),
        ("dev-no-denials.audit.log", 0),
        ("landlock-norules.audit.log", 8),
        ("landlock-norules.journal.json", 8),
        ("landlock-deny-rules.audit.log", 8),
        ("landlock-deny-rules.journal.json", 8),
        ("landlock-noauditd.journal.json", 8),
        ("seccomp.audit.log", 2),
        ("seccomp.journal.json", 2),
        ("seccomp-audit-disabled.journal.json", 2),
    ],
)
def test_captures_have_their_known_counts(home, name, count):
    report = home.report("--all", "--from", shared("linux", name))
    assert (report["count"], report["complete"]) == (count, True)


def test_targets_agree_with_the_truth_by_either_route_and_by_both(home):
    truth = json.loads(shared("linux", "truth.json").read_text())["srt-deny-rules"]["ops"]
    expected = [op for op in truth if "serial" in op and op["caused_by_sandbox"]]
    log, journal = (
        shared("linux", f"srt-deny-rules.{end}") for end in ("audit.log", "journal.json")
    )
    events = home.events("--all", "--from", log, "--from", journal)
    assert all(event["sources"] == ["auditd", "journald"] for event in events)
    for event, op in zip(events, expected, strict=True):
        whole = os.path.normpath(os.path.join("/home/dev/demo/work/proj", op["target"]))
        if op["errno"] == "ENETUNREACH":
            assert event["target"] == op["target"]
        elif op["op"] == "create_ro_dirfd":
            assert event["target"] == "viafd.txt"
        elif op["op"] in ("mkdir_ro", "unlink_ro", "rename_ro", "symlink_ro"):
            assert event["target"] == os.path.dirname(whole) + "/"
        else:
            assert event["target"] == whole
        assert (event["kind"] == "file-read") == (op["op"] == "read_masked_file")


def test_interleaved_events_keep_their_own_paths(home):
    events = home.events("--all", "--from", shared("linux", "bwrap-interleaved.audit.log"))
    by_process = Counter(pid for pid, _ in {(event["pid"], event["target"]) for event in events})
    assert list(by_process.values()) == [60, 60]


def test_a_rate_limited_kernel_log_has_gaps(home):
    report = home.report("--all", "--from", shared("linux", "noauditd.dmesg"))
    assert (report["status"], report["complete"]) == ("violations", False)
    assert len(report["sources"][0]["gaps"]) == 3


@pytest.mark.parametrize("name", shared_cases("apparmor/*.in"))
def test_apparmor_suite(name):
    path = shared("apparmor", name)
    expected = dict(re.findall(r"(?m)^([\w ]+): (.*)$", path.with_suffix(".out").read_text()))
    found = sightings(path)
    if expected["Event type"] != "AA_RECORD_DENIED":
        assert found == []
        return
    (s,) = found
    wanted = (int(expected["PID"]), expected.get("Command"), expected["Operation"])
    assert (s.pid, s.process, s.operation) == wanted
    assert s.reason == f"AppArmor profile {expected.get('Profile', 'unconfined')}"
    assert int(s.time) == int(expected.get("Epoch", s.time))
    named = [expected[key] for key in ("Name", "Net Addr", "Peer", "Name2") if key in expected]
    assert s.target == named[0] if named else s.target


INET = 'family="inet" sock_type="stream" protocol=6'
UNIX = 'family="unix" sock_type="stream" protocol=0'


@pytest.mark.parametrize(
    ("operation", "fields", "kind", "target"),
    [
        ("capable", 'capability=23  capname="sys_nice"', "other", "sys_nice"),
        ("signal", 'denied_mask="send" signal=term peer="daemon"', "other", "daemon"),
        ("ptrace", 'denied_mask="read" peer="unconfined"', "other", "unconfined"),
        ("mount", 'name="/mnt/" srcname="/dev/sda1" flags="rw"', "other", "/mnt/"),
        ("pivotroot", 'name="/new/" srcname="/new/old/"', "other", "/new/"),
        ("setrlimit", "rlimit=nofile value=4096", "other", "nofile"),
        ("change_profile", 'target="other"', "other", "other"),
        ("uring_sqpoll", 'class="io_uring" denied="sqpoll"', "other", "io_uring"),
        ("userns_create", 'class="namespace" denied="userns_create"', "setup", "namespace"),
        ("dbus_signal", 'bus="system" path="/org/example" mask="send"', "other", "/org/example"),
        ("connect", f"saddr=10.0.0.2 src=9 daddr=192.0.2.1 dest=443 {INET}", "network", "192.0.2.1:443"),
        ("sendmsg", f"laddr=::1 lport=9 faddr=2001:db8::1 fport=53 {INET}", "network", "[2001:db8::1]:53"),
        ("bind", f"src=8080 {INET}", "network", "*:8080"),
        ("create", INET, "network", "inet stream"),
        ("create", 'family="netlink" sock_type="raw" protocol=0', "socket", "netlink raw"),
        ("connect", f'{UNIX} addr=none peer_addr="@bus" peer="unconfined"', "socket", "@bus"),
        ("bind", f"{UNIX} addr=4061620000", "socket", "@ab"),
        ("connect", f'name="/run/a.sock" {UNIX} addr=none', "socket", "/run/a.sock"),
    ],
)  # fmt: skip
@pytest.mark.parametrize("key", ["profile", "label"])
def test_each_class_of_apparmor_record(tmp_path, key, operation, fields, kind, target):
    body = f'apparmor="DENIED" operation="{operation}" {key}="agent" pid=9 comm="x" {fields}'
    (tmp_path / "log").write_text(Event([("AVC", body)]).log)
    (found,) = sightings(tmp_path / "log")
    assert (found.kind, found.target, found.reason) == (kind, target, "AppArmor profile agent")


def test_a_snap_is_known_by_its_label_on_the_bus(home):
    inner = 'apparmor="DENIED" operation="dbus_bind" bus="system" name="a.b" pid=9 label="snap.x.y"'
    (found,) = sightings(home.file("log", Event([("USER_AVC", f"pid=1 msg='{inner}'")]).log))
    assert (found.target, found.reason, found.proof) == (
        "a.b",
        "AppArmor profile snap.x.y",
        "foreign",
    )


TOKEN = "ghp_" + "aB3dE5gH7jK9" * 3


@pytest.mark.parametrize(
    "records",
    [
        failed_write(f"/opt/{TOKEN}/a"),
        failed_write("/opt/a", cwd=f"/home/dev/{TOKEN}"),
        apparmor(f"/opt/{TOKEN}"),
        apparmor("/opt/a", profile=f"/opt/{TOKEN}"),
    ],
    ids=["path", "directory", "name", "profile"],
)
def test_a_token_in_a_path_is_neither_given_out_nor_stored(home, log, records):
    append(log, Event(records).log)
    (found,) = sightings(log)
    assert found.target.startswith("/opt/") and TOKEN not in repr(found)
    assert home.report("--all")["seen"] == 1
    assert TOKEN.encode() not in home.stored_bytes()


def test_selinux(home):
    avc = 'avc:  denied  { write } for  pid=9 comm="git" path="/a" scontext=u:r:agent_t:s0 tclass=file'
    assert denial(home, ("AVC", f"{avc} permissive=0")) == [("file-write", "write", "/a")]
    assert denial(home, ("AVC", f"{avc} permissive=1")) == []
    assert denial(home, ("AVC", avc.replace("denied", "granted"))) == []


def test_ubuntus_namespace_profile_means_the_sandbox_did_not_start(home):
    (found,) = denial(home, *apparmor("proc/1/setgroups", "bwrap", "unprivileged_userns"))
    assert found[0] == "setup"


def test_syscalls_are_named_on_aarch64(home):
    records = failed_write("../a b", arch="c00000b7", syscall=56)
    assert denial(home, *records) == [("file-write", "openat", "/home/dev/a b")]


def test_an_ordinary_permission_error_is_no_denial(home):
    assert denial(home, *failed_write("/etc/x", code=-13)) == []


@pytest.mark.parametrize(
    "output", ["short", "short-iso", "short-precise", "json", "json-pretty", "json-seq", "export"]
)
def test_each_output_of_journalctl(home, output):
    need_tool("journalctl", "systemd-journal-remote")
    events = [Event(failed_write(f"/opt/{n}")) for n in range(3)] + [Event(apparmor("/a"))]

    # Without auditd, the kernel log has a second copy of the first few.
    copies = "".join(journal_entry(events[3].time, line) for line in events[0].kernel_lines)
    export = "".join(
        e.export.replace("MESSAGE=", "SYSLOG_IDENTIFIER=audit\nMESSAGE=") for e in events
    )
    journal = build_journal(home.path / "a.journal", export + copies)
    text = subprocess.check_output(["journalctl", "--file", journal, "--output", output])
    expected = {"/opt/0": 1, "/opt/1": 1, "/opt/2": 1, "/a": 1}
    assert targets(home.report("--all", "--from", home.file("out", text))) == expected
    assert targets(home.report("--all", "--from", journal)) == expected


def test_gzip_and_enriched(home):
    text = Event(apparmor("/a")).log.replace("\n", '\x1dFSUID="x" name="/forged"\n')
    path = home.file("audit.log.2.gz", gzip.compress(text.encode()))
    assert targets(home.report("--from", path)) == {"/a": 1}


@pytest.fixture
def log(home):
    path = home.file(
        "audit/audit.log", Event([("DAEMON_START", "op=start")], time.time() - 9e5).log
    )
    home.configure(sources=["auditd"], audit_log=path)
    return path


def test_a_window_is_sought_and_a_wider_one_backfills(home, log):
    now = time.time()
    old = "".join(Event(apparmor("/old"), now - 80_000 + n).log for n in range(20_000))
    append(log, old + Event(apparmor("/new"), now - 60).log)
    assert targets(home.report()) == {"/new": 1}
    assert home.stored_bytes().count(b"/old") < 500
    assert targets(home.report("--window", "1d")) == {"/new": 1, "/old": 20_000}


def test_rotation_is_followed(home, log):
    append(log, Event(apparmor("/1")).log)
    assert home.report()["count"] == 1
    split = Event(failed_write("/2")).log.splitlines(keepends=True)
    append(log, "".join(split[:2]))
    log.rename(f"{log}.1")
    log.write_text("".join(split[2:]) + Event(apparmor("/3")).log)
    report = home.report("--all")
    assert (targets(report), report["complete"]) == ({"/1": 1, "/2": 1, "/3": 1}, True)


def test_an_event_that_is_half_written_waits(home, log):
    lines = Event(failed_write("/a"), time.time() + 5).log.splitlines(keepends=True)
    append(log, lines[0] + lines[1][:9])
    assert home.report("--all")["seen"] == 0
    append(log, lines[1][9:] + "".join(lines[2:]))
    assert targets(home.report("--all")) == {"/a": 1}


def test_a_masked_file_is_seen_when_its_call_was_read_earlier(home, log):
    lines = Event(failed_write("/a", code=-13, role="NORMAL rdev=01:03")).log.splitlines(True)
    append(log, lines[0])
    assert home.report("--all")["seen"] == 0
    append(log, "".join(lines[1:]))
    assert targets(home.report("--all")) == {"/a": 1}


def test_what_was_rotated_away_is_a_gap(home, log):
    log.write_text(Event([("LOGIN", "pid=1")], time.time() - 30).log)
    home.file("audit/audit.log.1", Event([("LOGIN", "pid=1")], time.time() - 120).log)
    assert verdict(home.report("--window", "1m")) == ("ok", 0, 0)
    assert "rotated away" in home.report()["reason"]


def test_a_log_that_was_emptied_between_two_reads_is_a_gap(home, log):
    append(log, logins(time.time() - 9))
    assert verdict(home.report()) == ("ok", 0, 0)
    log.write_text(logins(time.time()))
    assert verdict(home.report()) == ("unobservable", 2, None)


def test_a_stopped_auditd_is_blind(home, log):
    append(log, Event([("DAEMON_END", "op=terminate")], time.time() - 8e5).log)
    assert "auditd stopped" in home.report()["reason"]


def test_a_log_of_something_else_is_blind(home, log):
    log.write_text("not an audit log\n" * 100)
    assert verdict(home.report()) == ("unobservable", 2, None)


def test_rules_leave_out_calls_that_the_architecture_lacks(home):
    def rules(arch):
        lines = home.run("audit-rules", "--uid", 1234, "--arch", arch).stdout.splitlines()
        return [line for line in lines if not line.startswith("#")]

    assert len(rules("x86_64")) == 4 and all("-F uid=1234" in rule for rule in rules("x86_64"))
    assert "-S open,openat," in rules("x86_64")[0] and "-S openat," in rules("aarch64")[0]
    assert "exec" not in "".join(rules("x86_64"))
