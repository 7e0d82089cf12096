"""One suite for both ways to read the journal."""

import importlib.util
import time

import pytest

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
