"""The live audit.log: its predecessors, its clock, and whether auditd still writes it."""

import bz2
import gzip
import lzma
import os
import random
import shutil
import subprocess
import time
from contextlib import closing

import pytest

from collectors.audit import logfiles, machine, search
from collectors.audit.auditlog import AuditLog
from collectors.records import Span
from observer.store import database
from tests.support.kernel import NO_PID, Event, apparmor, append, failed_write, logins
from tests.support.needs import need
from tests.support.stores import ingest, records_of

DAY = 86400
WHOLE = (["/a"], [], None)


def ago(seconds):
    return time.time() - seconds


def denied(path, seconds):
    return Event(apparmor(path), ago(seconds)).log


class Machine:
    """A directory of logs and a store, with no auditd."""

    def __init__(self, directory, store):
        self.log, self.store = directory / "audit.log", store

    def put(self, name, text, pack=bytes):
        (self.log.parent / name).write_bytes(pack(text.encode()))
        return self.log.parent / name

    def look(self, seconds=900, until=0):
        """The targets, the reasons of the gaps, and why the source is blind."""
        span = Span(ago(seconds), ago(until))
        blind = ingest(self.store, span, [AuditLog(self.log)])["auditd"]
        records = records_of(self.store, "auditd")
        targets = sorted(s.target for s in records.kernel_rows(span))
        gaps = [gap.reason for gap in records.gaps("auditd", span)]
        return targets, gaps, blind and blind.reason


@pytest.fixture
def box(tmp_path, monkeypatch):
    monkeypatch.setattr(machine, "PID_FILES", (tmp_path / "new.pid", tmp_path / "old.pid"))
    monkeypatch.setattr(machine, "booted", lambda: ago(30 * DAY))
    with closing(database.open_throwaway()) as store:
        yield Machine(tmp_path, store)


def older():
    return logins(ago(7200), 500) + denied("/a", 600)


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("audit.log.1", bytes),
        ("audit.log.1.gz", gzip.compress),
        ("audit.log.1.bz2", bz2.compress),
        ("audit.log.1.xz", lzma.compress),
        ("audit.log.gz", gzip.compress),
        ("audit.log-20270102", bytes),
        ("audit.log-2027-01-02_10.gz", gzip.compress),
        ("audit.log.20270102", bytes),
        ("audit-20270102.log.gz", gzip.compress),
    ],
)
def test_a_predecessor_is_read(box, name, pack):
    box.put("audit.log.7.gz", logins(ago(9 * DAY)), gzip.compress)
    os.utime(box.put(name, older(), pack), (ago(600), ago(600)))
    box.put("audit.log", logins(ago(300)))
    assert box.look() == WHOLE


@pytest.mark.parametrize(
    "pack",
    [
        lambda data: b"\x28\xb5\x2f\xfd" + data[:20],
        lambda data: gzip.compress(data)[:-300],
        lambda data: gzip.compress(data)[:12],
        lambda data: lzma.compress(data)[:40] + b"x" * 99,
    ],
    ids=["zstd", "cut", "stub", "damaged"],
)
def test_a_predecessor_that_cannot_be_read_is_a_gap_until_it_can(box, pack):
    text = older()
    box.put("audit.log.1.gz", text, pack)
    box.put("audit.log", logins(ago(300)))
    assert box.look(200) == ([], [], None)
    (gap,) = box.look()[1]
    assert "audit.log.1.gz cannot be read" in gap
    box.put("audit.log.1.gz", text, gzip.compress)
    assert box.look() == WHOLE


def test_a_predecessor_that_cannot_be_opened_is_a_gap(box):
    os.mkfifo(f"{box.log}.1")
    box.put("audit.log", denied("/a", 300))
    assert box.look() == (["/a"], ["audit.log.1 cannot be read: Not a regular file"], None)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_log_that_is_copied_and_emptied_is_followed(box, pack):
    box.put("audit.log", older())
    assert box.look() == WHOLE
    for name, before in (("audit.log-20270101", "/b"), ("audit.log-20270102", "/c")):
        box.put(name, box.log.read_text() + denied(before, 0.01), pack)
        box.log.write_text("")
        targets, *trouble = box.look()
        assert (targets[-1], trouble) == (before, [[], None])


@pytest.mark.parametrize("back", [1200, 5 * DAY])
@pytest.mark.parametrize("rows", [1, 1500, 30_000])
def test_rows_from_a_clock_that_was_behind_hide_no_denial(box, back, rows):
    box.put("audit.log", older() + logins(ago(back), rows, 0.001) + logins(ago(300), 20))
    assert box.look() == WHOLE


@pytest.mark.parametrize("later", [1, 60])
def test_a_lone_denial_among_old_rows_is_found(box, later):
    after = logins(ago(9999), 9000, 0).replace(":session", later * 30 * "x")
    box.put("audit.log", logins(ago(DAY), 9000) + denied("/a", 9) + after + logins(ago(9000), 99))
    assert box.look()[0] == ["/a"]


@pytest.mark.parametrize("last_right", [600, 2000])
def test_a_denial_with_a_wrong_time_is_a_gap_where_it_may_belong(box, last_right):
    behind = logins(ago(5 * DAY), 2000) + denied("/a", 4 * DAY) + logins(ago(3 * DAY), 20_000)
    box.put("audit.log", logins(ago(last_right), 500) + behind + logins(ago(300)))
    assert box.look() == ([], ["the clock was set back, so a denial has a wrong time"], None)
    assert box.look(200) == ([], [], None)


def test_a_row_from_the_future_makes_no_other_wrong(box):
    box.put("audit.log", logins(ago(-DAY)) + older())
    assert box.look() == WHOLE


@pytest.mark.parametrize("seed", range(8))
def test_any_window_of_a_log_out_of_order_has_what_a_whole_reading_has(box, seed):
    dice, times, files = random.Random(seed), {}, []
    for _ in range(3):
        files.append("")
        for _ in range(4):
            at = ago(dice.uniform(4000, DAY))
            for _ in range(dice.randrange(1, 9)):
                times[f"/{len(times)}"] = at = at + 300
                files[-1] += logins(at - 9, dice.randrange(600))
                files[-1] += Event(failed_write(f"/{len(times) - 1}"), at).log
    box.put("audit.log.2.gz", files[0], gzip.compress)
    box.put("audit.log.1", files[1])
    box.put("audit.log", files[2] + logins(ago(1)))
    for at in dice.sample(sorted(times.values()), 5):
        expected = sorted(path for path, other in times.items() if abs(other - at) < 450)
        assert box.look(ago(at) + 450, ago(at) - 450)[0] == expected


def test_samples_find_a_clock_that_was_set_back_and_leave_the_rest_unread(box, monkeypatch):
    monkeypatch.setattr(search, "CHECKED_BYTES", 0)
    before = logins(ago(2 * DAY), 60_000, 1)
    after = logins(ago(5 * DAY), 20_000) + logins(ago(300))
    box.put("audit.log", before + denied("/a", 600) + after)
    with logfiles.opened(box.log) as logs:
        (stretch,) = search.stretches(logs, Span(ago(900), ago(0)), ago(0))
    assert 0 <= len(before) - stretch.start.offset < 50_000
    assert box.look() == WHOLE


@pytest.fixture
def auditd(tmp_path):
    """The pid of a process with that name."""
    need(os.path.exists("/proc/self/comm"), "Linux")
    (tmp_path / "auditd").symlink_to(shutil.which("sh"))
    argv = [tmp_path / "auditd", "-c", "echo; read x"]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        # Popen can return before the kernel has renamed the process.
        process.stdout.readline()
        yield process.pid


def test_an_empty_log_is_blind(box):
    box.put("audit.log", "")
    assert "holds no audit records" in box.look()[2]


@pytest.mark.parametrize("window", [900, 7 * DAY])
def test_a_log_that_is_silent_while_auditd_is_down_is_blind(box, window):
    box.put("audit.log", logins(ago(4 * DAY)) + logins(ago(3 * DAY)))
    assert "auditd is not running" in box.look(window)[2]
    assert box.look(3.9 * DAY, 3.1 * DAY) == ([], [], None)


@pytest.mark.parametrize("place", [0, 1])
def test_a_quiet_log_is_observed_while_its_auditd_lives(box, auditd, place):
    box.put("audit.log", logins(ago(3 * DAY)))

    def reason(pid, started):
        machine.PID_FILES[place].write_text(f"{pid}\n")
        os.utime(machine.PID_FILES[place], (ago(started), ago(started)))
        return box.look()[2]

    assert reason(auditd, 4 * DAY) is None
    assert "does not write to" in reason(auditd, DAY)
    assert "not running" in reason(NO_PID, 4 * DAY)
    assert "not running" in reason(os.getpid(), 4 * DAY)


def test_an_auditd_without_a_pid_file_is_known_by_its_own_record(box, auditd):
    box.put("audit.log", Event([("DAEMON_START", f"op=start pid={auditd} uid=0")], ago(DAY)).log)
    assert box.look() == ([], [], None)


@pytest.mark.parametrize("last", ["DAEMON_END", "USER_END"])
@pytest.mark.parametrize("seen_down", [False, True])
def test_the_time_until_auditd_starts_again_is_a_gap(box, last, seen_down):
    box.put("audit.log", Event([(last, "op=x")], ago(DAY)).log)
    if seen_down:
        assert box.look()[2]
    append(box.log, Event([("DAEMON_START", "op=start")], ago(60)).log)
    assert box.look() == ([], ["auditd was not running"], None)
    assert box.look(30) == ([], [], None)


def test_the_time_that_the_machine_was_off_is_no_gap(box, monkeypatch):
    monkeypatch.setattr(machine, "booted", lambda: ago(70))
    box.put("audit.log", logins(ago(DAY)) + Event([("DAEMON_START", "op=start")], ago(60)).log)
    assert box.look() == ([], [], None)


@pytest.mark.parametrize(
    ("row", "gaps"),
    [
        ("type=UNKNOWN[1329] msg=?", []),
        ("node=a type=UNKNOWN[2999] msg=audit(?): x", []),
        ("type=DAEMON_ERR op=auditd.reconfigure res=failed", []),
        ("type=BPF msg=?", []),
        ("type=UNKNOWN[1423] msg=?", ["a record is damaged"]),
        ("type=AVC msg=audit(17", ["a record is damaged"]),
    ],
)
def test_only_a_row_that_may_be_a_denial_is_missed(box, row, gaps):
    box.put("audit.log", denied("/old", 5000) + f"{logins(ago(300))}{row}\n{denied('/a', 200)}")
    assert box.look() == (["/a"], gaps, None)
    assert box.look(100) == ([], [], None)
