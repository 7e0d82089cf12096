import json
import subprocess
import time

import pytest

from collectors.records import Batch, Span
from collectors.seatbelt.source import UnifiedLog
from observer.store import database
from tests.support.home import targets, verdict, wait_for
from tests.support.kernel import NO_PID, append, seatbelt
from tests.support.macos import log_calls, stand_in_log_show

CLOCK = "Wall Clock adjustment detected - results might be strange while using --end"


def row(name, ago):
    return seatbelt(f"Sandbox: git({NO_PID}) deny(1) mach-lookup {name}", time.time() - ago)


def test_a_slice_that_is_too_slow_is_split_and_each_query_gets_further(home):
    rows = row("old", 3000) + row("new", 30)
    stand_in_log_show(home, rows, "if end - start > 400: time.sleep(600)", tool_timeout=1)
    first = home.report("--window", "1h")
    assert not first["complete"] and "not read yet" in first["reason"]
    last = wait_for(lambda: (r := home.report("--window", "1h"))["complete"] and r, 120)
    assert targets(last) == {"old": 1, "new": 1}


@pytest.mark.parametrize(
    "behaviour",
    ["time.sleep(0.5)", "time.sleep(600)", "while True: print('{\"finished\":1}\\n' * 9999)"],
)
def test_a_query_ends_in_bounded_time(home, behaviour):
    stand_in_log_show(home, behaviour=behaviour, tool_timeout=1)
    assert verdict(home.report("--window", "80d")) == ("unobservable", 2, None)
    assert len(log_calls(home)) <= 6


def test_slices_grow_while_log_is_quick(home):
    stand_in_log_show(home, row("old", 6 * 86400))
    report = home.report("--window", "7d")
    assert (targets(report), report["complete"]) == ({"old": 1}, True)
    assert len(log_calls(home)) < 15


def test_after_a_clock_adjustment_the_span_is_read_without_an_end(home):
    behaviour = f"if '--end' in sys.argv: print({CLOCK!r}, file=sys.stderr); end = 0"
    stand_in_log_show(home, row("a", 60), behaviour)
    report = home.report()
    assert (targets(report), report["complete"]) == ({"a": 1}, True)


@pytest.mark.parametrize("said", [CLOCK, "log: Could not open local log store", "something new"])
def test_a_warning_is_never_zero_and_its_span_is_read_again(home, said):
    stand_in_log_show(home, row("a", 60), f"print({said!r}, file=sys.stderr); end = 0")
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and said in report["reason"]
    banner = "Skipping info and debug messages, pass --info and/or --debug to include."
    stand_in_log_show(home, row("a", 60), f"print({banner!r}, file=sys.stderr)")
    report = home.report()
    assert (targets(report), report["complete"]) == ({"a": 1}, True)


def test_what_macos_has_rotated_away_is_a_gap_and_is_not_asked_for(home):
    stand_in_log_show(home)
    archive = home.file("Persist/00000000000000a2.tracev3", "").parent
    now = time.time()
    source, store = UnifiedLog(str(home.path / "log"), 30, archive), database.open_throwaway()
    batch = Batch()
    for item in source.read(Span(now - 86400, now), store.ledger(source.name, source.origin)):
        batch.extend(item)
    store.close()
    assert [(gap.start, gap.end > now - 60) for gap in batch.gaps] == [(now - 86400, True)]
    assert len(log_calls(home)) <= 1


@pytest.mark.parametrize("sources", [["claude", "unified-log"], ["unified-log"]])
def test_follow_lets_log_rest_and_still_gives_its_rows(home, sources):
    stand_in_log_show(home, row("first", 60), sources=sources)
    path, began = home.path / "followed", time.monotonic()

    def given():
        return [json.loads(line)["target"] for line in path.read_text().splitlines()]

    with path.open("w") as output:
        follower = home.start(
            "events", "--follow", "--json", stdout=output, stderr=subprocess.DEVNULL
        )
    try:
        wait_for(given, 60)
        append(home.path / "log.rows", row("second", 0))
        wait_for(lambda: given() == ["first", "second"], 60)
    finally:
        follower.kill()
        follower.wait(20)
    assert len(log_calls(home)) <= 1 + (time.monotonic() - began) / 5
