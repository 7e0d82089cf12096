"""Sums stand for background rows only where the rows, one by one, would come to the same."""

import pytest

from collectors.records import Batch, Origin, Sighting, Span
from observer.store import background, database
from observer.store.background import Background
from tests.support.home import targets
from tests.support.kernel import NO_PID, Event, apparmor, seatbelt, stand_in_log, tag
from tests.support.stores import records_of
from tests.support.transcripts import block

SANDBOXD = {"processID": 321, "processImagePath": "/usr/libexec/sandboxd"}


def row(process, target, repeats=""):
    return f"{repeats}Sandbox: {process}({NO_PID}) deny(1) file-write-create {target}"


@pytest.mark.parametrize(("names", "summed"), [(500, {"tccd": 6, "logd": 2}), (1, {"tccd": 6})])
def test_the_busiest_programs_that_are_no_tools_are_summed(monkeypatch, names, summed):
    monkeypatch.setattr(background, "MAX_NAMES", names)
    processes = ["tccd", "git", "tccd", None, "logd", "tccd", "tccd"]
    rows = [
        Sighting("log", str(n), n + 1.0, "kernel", "mach", "service", "x", "a", process, count=2)
        for n, process in enumerate(processes)
    ]
    store = database.open_throwaway()
    store.ledger("log", Origin()).commit(Batch(rows))
    wanted = Background(["log"], lambda name: name == "git", "observer")
    found = list(records_of(store, "log").kernel_rows(Span(0, 6), background=wanted))
    assert {s.process: s.count for s in found if s.time is None} == summed
    assert [s for s in found if s.time] == [s for s in rows[:6] if s.process not in summed]


def test_whatever_ties_a_row_to_the_agent_keeps_it_out_of_the_sums(home):
    session = home.session(cwd="/Users/alex/app")
    said = block(row("mytool", "/opt/twin").removeprefix("Sandbox: "))
    session.bash("mytool", said, True, toolResultRemedy={"kind": "sandbox_violation"})
    rows = [
        seatbelt(row("mytool", "/opt/twin", "4 duplicate reports for "), session.time - 0.05),
        seatbelt(row("mytool", "/opt/later")),
        seatbelt(f"{row('heir', '/opt/tagged')}\n{tag('heir')}"),
        seatbelt(row("heir", "/opt/inherited")),
        seatbelt(row("git", "/opt/tool")),
        seatbelt(row("tccd", "/opt/a", "7 duplicate reports for ")),
        seatbelt(row("tccd", "/opt/a") + "\nViolation: deny(1)", **SANDBOXD),
        seatbelt(row("tccd", "/opt/b") + "\nViolation: deny(1)", **SANDBOXD),
        seatbelt(row("tccd", "/tmp/.observer-canary-0123456789abcdef")),
    ]
    stand_in_log(home, "".join(rows))
    report = home.report()
    assert targets(report) == {
        "/opt/twin": 4,
        "/opt/tagged": 1,
        "/opt/inherited": 1,
        "/opt/tool": 1,
    }
    assert report["left_out"]["background"] == 9
    assert sum(e["count"] for e in home.events("--all") if e["attribution"] == "background") == 9
    assert home.report("--process", "^tccd")["left_out"]["background"] == 8


def test_a_row_that_two_sources_have_counts_once(home):
    event = Event(apparmor("/etc/a", comm="cupsd"))
    files = [home.file("audit.log", event.log), home.file("journal.export", event.export)]
    report = home.report("--from", str(files[0]), "--from", str(files[1]))
    assert report["left_out"]["background"] == 1
