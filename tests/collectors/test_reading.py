"""A large file is read in parts, each from the cursor of the one before."""

import json

import pytest

from collectors import reading
from collectors.claude import reader
from collectors.listing import describe
from collectors.records import Batch

SUSPECT = "OSError: [Errno 1] Operation not permitted"


class Empty:
    def stamps(self):
        return {}

    def cursor(self, name):
        return None


def read(*sessions):
    found, errors = Batch(), []
    listed = [describe(str(session.path), session.path.stat()) for session in sessions]
    for batch in reading.read_changed(listed, Empty(), errors, lambda: reader.read_file):
        found.extend(batch)
    assert errors == []
    return found


@pytest.fixture
def small_parts(monkeypatch):
    def shrink():
        monkeypatch.setattr(reader, "BLOCK", 500)
        monkeypatch.setattr(reading, "PART", 1000)

    return shrink


def test_parts_give_what_the_whole_gives(home, small_parts):
    sessions = [home.session(), home.session()]
    for number in range(40):
        session = sessions[number % 2]
        session.refuse(f"host{number}.test")
        session.bash(f"./build --password Zq7hunter{number}", SUSPECT, failed=True)
        session.unsandboxed(f"./build --password Zq7hunter{number}", retry=True)
    whole = read(*sessions)
    small_parts()
    parts = read(*sessions)
    assert len(whole.sightings) == 80 and set(parts.sightings) == set(whole.sightings)
    assert {c for c in parts.commands if c.sandboxing != "pending"} == set(whole.commands)
    assert len(parts.cursors) > 40 and parts.gaps == []
    assert {c.name: c.stamp for c in parts.cursors} == {c.name: c.stamp for c in whole.cursors}


def test_a_reading_goes_back_only_to_the_oldest_call_that_is_awaited(home, small_parts):
    session = home.session()
    for number in range(100):
        session.bash(f"./build {number}", SUSPECT, failed=True)
    small_parts()
    saved = reading.saved_in(read(session).cursors[-1].state)
    assert 0.9 < saved.pending_from / saved.position.offset < 1


def test_no_batch_holds_many_more_records_than_the_limit(home, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 500)
    monkeypatch.setattr(reading, "RECORDS", 10)
    sessions = [home.session() for _ in range(5)]
    for number in range(200):
        sessions[number % 5].refuse(f"host{number}.test")
    listed = [describe(str(session.path), session.path.stat()) for session in sessions]
    batches = list(reading.read_changed(listed, Empty(), [], lambda: reader.read_file))
    assert max(len(batch.sightings) for batch in batches) < 20
    assert len({sighting.key for batch in batches for sighting in batch.sightings}) == 200


def test_calls_that_never_get_a_result_do_not_pile_up_in_the_cursor(home):
    session = home.session()
    for number in range(1000):
        use = {"type": "tool_use", "id": f"c{number}", "name": "Bash", "input": {"command": "ls"}}
        session.row("assistant", message={"content": [use]})
    found = read(session)
    pending = json.loads(found.cursors[-1].state)["state"]["pending"]
    assert len(pending) <= 401 and len(pending) + len(found.gaps) == 1000


def test_a_gap_ends_at_the_next_row_wherever_a_block_ends(home, monkeypatch):
    monkeypatch.setattr(reader, "BLOCK", 50)
    session = home.session()
    for _ in range(40):
        session.bash("make")
        session.write(b"not JSON" * 20 + b"\n")
    session.bash("make")
    gaps = read(session).gaps
    assert len(gaps) == 40 and max(gap.end - gap.start for gap in gaps) < 1
