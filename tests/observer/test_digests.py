"""What the store keeps of an earlier question must never change an answer."""

import shutil
import sqlite3
import time
from contextlib import closing
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.records import Batch, Capture, Origin, Span
from observer.allowlist.tally import Tally
from observer.allowlist.use import Use
from observer.store import database, digests, snapshots
from observer.store.records import Work

DAY = 86400
QUESTIONS = (
    ("hosts", "--window", "30d"),
    ("propose", "--window", "30d"),
    ("explain", "host", "a.test"),
)


def session_at(home, days_ago):
    return home.session(ago=days_ago * DAY)


def work(home):
    for days_ago in (20, 12.5, 6, 3, 0.2):
        session = session_at(home, days_ago)
        session.reach("a.test", "a.test", f"day{int(days_ago)}.test", command=f"make {days_ago}")
        session.refuse("no.test")
        session.bash("curl https://named.test/x")
        session.unsandboxed("docker ps")


def answers(home):
    return [home.json(*question) for question in QUESTIONS]


def from_scratch(home):
    """One piece and no digest, as for a question about one project."""
    shutil.rmtree(home.state)
    return home.json("hosts", "--window", "30d", "--project", "/")


def kept(home):
    with closing(sqlite3.connect(home.state / "store.db")) as db:
        return db.execute("SELECT count(body) FROM digests").fetchone()[0]


def reached(home):
    return {row["host"]: row["reached"] for row in home.json(*QUESTIONS[0])["hosts"]}


def test_the_second_answer_is_the_first(home):
    work(home)
    first = answers(home)
    assert kept(home) > 5 and first[2]["observed"]["reached"] == 10
    assert answers(home) == first
    assert from_scratch(home) == first[0]


def test_a_digest_stands_for_the_records(home):
    work(home)
    before = reached(home)
    with closing(sqlite3.connect(home.state / "store.db")) as db, db:
        db.execute("DELETE FROM sightings WHERE target = 'day6.test:443'")
    assert reached(home) == before and before["day6.test"] == 1


def test_old_work_that_turns_up_later_counts(home):
    work(home)
    before = reached(home)
    session_at(home, 9).reach("a.test", "late.test")
    assert reached(home) == before | {"a.test": 11, "late.test": 1}


def test_a_result_that_comes_later_counts(home):
    work(home)
    session = session_at(home, 9)
    call = session.call("curl https://b.test")
    before = home.json(*QUESTIONS[0])
    session.result(call, refused=["b.test:443"])
    after = home.json(*QUESTIONS[0])
    assert after != before and after == from_scratch(home)


def test_a_sum_across_two_pieces_counts_once(home):
    work(home)
    edge = (time.time() - 8 * DAY) // digests.LENGTHS[0] * digests.LENGTHS[0]
    session = home.session(ago=time.time() - edge + 5)
    call = session.call("make")
    session.log(f"[INFO] [Stall] tool_dispatch_start tool=Bash toolUseId={call} x=1")
    for _ in range(4):
        session.time += 2
        session.log("[ERROR] console.error: [SandboxDebug] User allowed: edge.test:443")
    session.result(call)
    assert reached(home)["edge.test"] == reached(home)["edge.test"] == 4


def test_pruned_hosts_leave_the_digests_too(home):
    work(home)
    assert "day20.test" in reached(home)
    home.configure(sources=["claude"], retention_days=15)
    assert "day20.test" not in reached(home)
    with closing(sqlite3.connect(home.state / "store.db")) as db:
        assert not db.execute("SELECT 1 FROM digests WHERE instr(body, 'day20')").fetchall()


@pytest.mark.parametrize(
    ("change", "is_saved"),
    [
        (None, True),
        (Capture("s", "verdicts", -6 * DAY, -6 * DAY), False),
        (Capture("", "strict", -30 * DAY, -5 * DAY), False),
        (Capture("", "strict", -30 * DAY, -19 * DAY), True),
    ],
)
def test_a_digest_that_was_outdated_while_it_was_made_is_not_saved(home, change, is_saved):
    work(home)
    home.report("--window", "30d")
    now, origin = time.time(), Origin("claude", str(home.claude))
    span = Span(now - 30 * DAY, now)

    def write(capture):
        moved = Capture(capture.anchor, capture.basis, now + capture.start, now + capture.end)
        store.ledger("claude", origin).commit(Batch(captures=[moved]))

    def six_days_ago():
        copy = snapshots.copy(store, span, ["claude"], {"claude": origin}, "tally")
        found = digests.Digests(copy, store.path)
        pieces = found.pieces("claude", span)
        return found, next(p for p in pieces if p.span.start <= now - 6 * DAY <= p.span.end)

    with closing(database.open_writable(home.state)) as store:
        write(Capture("", "strict", -30 * DAY, -20 * DAY))
        found, piece = six_days_ago()
        if change:
            write(change)
        found.keep(piece, b"body")
        found.save()
        assert (six_days_ago()[1].digest == b"body") == is_saved


@given(st.floats(0, 400 * DAY), st.floats(0, 400 * DAY))
def test_pieces_lie_end_to_end_within_the_span(start, length):
    now = 500 * DAY
    pieces = list(digests.divide(Span(start, start + length), now))
    assert all(one.end == other.start for one, other in pairwise(pieces))
    assert all(start < piece.start < piece.end < min(start + length, now) for piece in pieces)
    assert len(pieces) < 30 + length / digests.LENGTHS[0]


def test_the_edition_goes_with_what_a_digest_holds():
    fields = (Tally.__struct_fields__, Use.__struct_fields__, Work._fields)
    assert (digests.EDITION.partition("/")[2], *map(len, fields)) == ("2", 4, 21, 10)
