"""One suite for both ways to read the journal."""

import importlib.util
import re
import time

import pytest

from collectors.audit import machine
from tests.support.home import targets, verdict
from tests.support.kernel import Event, apparmor, append, build_journal, failed_write, journal_entry
from tests.support.needs import need, need_tool


@pytest.fixture(params=["systemd-python", "journalctl"])
def journal(request, home):
    need_tool("journalctl", "systemd-journal-remote")
    if request.param == "journalctl":
        hidden = home.file("hide/systemd/__init__.py", "raise ImportError")
        home.env["PYTHONPATH"] = str(hidden.parents[1])
    else:
        need(importlib.util.find_spec("systemd.journal"), "the [systemd] extra")
        home.env["PATH"] = "/nonexistent"
    path = home.path / "journal" / "system.journal"
    log = home.path / "audit.log"
    home.configure(sources=["journald"], journal_dir=path.parent, audit_log=log)
    build_journal(path, journal_entry(time.time() - 9e5, "Linux version"))
    return lambda export: build_journal(path, export)


def test_a_window_is_read_and_a_wider_one_backfills(home, journal):
    now = time.time()
    journal(Event(apparmor("/old"), now - 5000).export + Event(apparmor("/new"), now - 9).export)
    assert targets(home.report()) == {"/new": 1}
    assert targets(home.report("--window", "2h")) == {"/new": 1, "/old": 1}
    journal(Event(apparmor("/newer")).export)
    assert targets(home.report()) == {"/new": 1, "/newer": 1}


def test_both_transports_are_one_event_and_the_rate_limit_is_no_gap(home, journal):
    event = Event(failed_write("/a"), time.time() - 9)
    copies = [*event.kernel_lines, "kauditd_printk_skb: 9 callbacks suppressed"]
    journal(event.export + "".join(journal_entry(event.time, line) for line in copies))
    report = home.report("--all")
    assert (targets(report), report["complete"]) == ({"/a": 1}, True)


def test_the_rate_limit_is_a_gap_when_only_the_kernel_log_is_there(home, journal):
    journal(journal_entry(time.time() - 9, "kauditd_printk_skb: 9 callbacks suppressed"))
    assert verdict(home.report()) == ("unobservable", 2, None)


def test_what_a_program_logs_is_no_kernel_record(home, journal):
    event = Event(apparmor("/a"), time.time() - 9)
    journal(journal_entry(event.time, event.kernel_lines[0], "syslog"))
    assert verdict(home.report("--all")) == ("ok", 0, 0)


def test_a_journal_that_hears_nothing_while_auditd_does_is_blind(home, journal):
    log = home.file("audit.log", Event([("LOGIN", "pid=1")], time.time() - 9).log)
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None)
    assert "systemd-journald-audit.socket" in report["sources"][0]["remedy"]
    # One route that can be read is enough.
    assert verdict(home.report("--source", "journald", "--source", "auditd")) == ("ok", 0, 0)
    event = Event(apparmor("/a"))
    journal(event.export)
    append(log, event.log)
    (seen,) = home.events("--source", "journald", "--source", "auditd")
    assert seen["sources"] == ["auditd", "journald"]


BOTH = ("--source", "journald", "--source", "auditd")
LOST = "audit: audit_lost=7 audit_rate_limit=0 audit_backlog_limit=64"
LIMITED = "kauditd_printk_skb: 9 callbacks suppressed"


@pytest.mark.parametrize("hears_audit", [True, False])
@pytest.mark.parametrize("lines", [[LOST], [LIMITED, LOST], [LIMITED]])
def test_audit_log_makes_up_for_the_rate_limit_and_not_for_a_loss(
    home, journal, lines, hears_audit
):
    login = Event([("LOGIN", "pid=1")], time.time() - 9)
    home.file("audit.log", login.log)
    journal(login.export * hears_audit + "".join(journal_entry(login.time, x) for x in lines))
    report = home.report(*BOTH)
    if LOST in lines:
        assert verdict(report) == ("unobservable", 2, None)
        assert report["reason"] == "journald has a gap: the kernel lost audit records"
    else:
        assert verdict(report) == ("ok", 0, 0)


def test_a_loss_long_after_the_last_record_is_in_its_own_window(home, journal):
    now = time.time()
    journal(Event(apparmor("/a"), now - 5000).export + journal_entry(now - 9, LOST))
    home.report("--window", "2h")
    assert verdict(home.report()) == ("unobservable", 2, None)


def test_two_blind_routes_give_one_way_out_and_it_works(home):
    home.session().call("ls")
    places = {"journal_dir": home.path / "none", "audit_log": home.path / "none.log"}
    home.configure(sources=["claude", "journald", "auditd"], **places)
    remedies = [source["remedy"] for source in home.report()["sources"] if source["remedy"]]
    assert len(remedies) == 2
    (way_out,) = {remedy.rpartition("; ")[2] for remedy in remedies}
    home.configure(re.search(r"sources = \[.*\]", way_out)[0], **places)
    assert verdict(home.report()) == ("ok", 0, 0)


@pytest.mark.parametrize("place", [0, 1])
def test_either_pid_file_says_that_auditd_takes_the_records(tmp_path, monkeypatch, place):
    assert {str(path) for path in machine.PID_FILES} == {"/run/audit/auditd.pid", "/run/auditd.pid"}
    monkeypatch.setattr(machine, "PID_FILES", (tmp_path / "new", tmp_path / "old"))
    assert machine.auditd_started() is None
    machine.PID_FILES[place].touch()
    assert machine.auditd_started() == machine.PID_FILES[place].stat().st_mtime


def test_an_empty_audit_log_takes_nothing_from_the_journal(home, journal):
    home.file("audit.log", "")
    assert verdict(home.report(*BOTH)) == ("ok", 0, 0)


@pytest.mark.parametrize("wrong_by", [-5 * 86400, 3600])
@pytest.mark.parametrize("rotates", [True, False])
def test_entries_from_a_wrong_clock_hide_no_denial(home, journal, wrong_by, rotates):
    now = time.time()
    wrong = "".join(journal_entry(now + wrong_by + n / 100, "usb 1-1: new") for n in range(500))
    parts = [Event(apparmor("/a"), now - 600).export, wrong, Event(apparmor("/b"), now - 9).export]
    for number, part in enumerate(parts):
        # journald begins a new file when time goes back. The monotonic clock goes on.
        part = re.sub(r"(?<=__MONOTONIC_TIMESTAMP=)\d+", str(10**14 + number), part)
        build_journal(home.path / "journal" / f"system{number * rotates}.journal", part)
    assert targets(home.report()) == {"/a": 1, "/b": 1}


@pytest.mark.parametrize("rotates", [True, False])
def test_a_misdated_entry_does_not_end_a_past_span(home, journal, rotates):
    now = time.time()
    assert verdict(home.report()) == ("ok", 0, 0)
    early = Event(apparmor("/a"), now - 6000).export + journal_entry(now - 100, "usb 1-1: new")
    late = Event(apparmor("/b"), now - 5000).export + journal_entry(now - 50, "usb 1-1: gone")
    for number, part in enumerate([early, late]):
        part = re.sub(r"(?<=__MONOTONIC_TIMESTAMP=)\d+", str(10**14 + number), part)
        build_journal(home.path / "journal" / f"system{number * rotates}.journal", part)
    assert targets(home.report("--window", "2h")) == {"/a": 1, "/b": 1}


def test_a_damaged_journal_is_not_zero(home, journal):
    (home.path / "journal" / "system.journal").write_bytes(b"x" * 9000)
    assert verdict(home.report()) == ("unobservable", 2, None)
