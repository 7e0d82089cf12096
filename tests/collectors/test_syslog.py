"""Audit records in the text of syslog, dmesg and journalctl."""

import subprocess
import sys
import time

import pytest

from collectors.audit.syslog import SyslogParser
from tests.support.home import targets
from tests.support.kernel import Event, apparmor


def row(when, path):
    return f"{when} box audit[9]: AVC {apparmor(path)[0][1]}\n"


def kernel_row(event):
    return f"Jan  2 10:00:00 box kernel: {event.kernel_lines[0]}\n"


def parse(*blocks):
    parser = SyslogParser()
    batches = [*map(parser.feed, blocks), parser.close()]
    return [sighting for batch in batches for sighting in batch.sightings]


def test_texts_that_overlap_count_each_row_once(home):
    rows = [row(f"Jan 02 10:00:0{n}", path) for n, path in zip("01235", "abccd", strict=True)]
    rows.insert(4, rows[3])
    first, second = "".join(rows), "".join(rows[1:]).replace(" box", ".250000 box")
    expected = {"a": 1, "b": 1, "c": 3, "d": 1}
    files = ["--from", home.file("1", first), "--from", home.file("2", second)]
    assert targets(home.report("--all", *files)) == expected
    assert targets(home.report("--all", "--from", home.file("3", first + second))) == expected


def test_a_key_is_the_same_in_every_process(home):
    path = home.file("text", row("Jan 02 10:00:00", "/a"))
    code = "from tests.support.stores import *; import sys; print(read_saved(sys.argv[1]))"
    argv = [sys.executable, "-c", code, path]
    envs = [home.env | {"PYTHONHASHSEED": seed} for seed in "12"]
    (printed,) = {subprocess.check_output(argv, env=env) for env in envs}
    assert b"'/a'" in printed


def test_denials_are_given_as_they_are_read_and_then_forgotten():
    parser, given = SyslogParser(), 0
    for _ in range(20):
        text = "".join(kernel_row(Event(apparmor("/a"))) for _ in range(500))
        given += len(parser.feed(text).sightings)
        assert len(parser._first_bodies) < 1100
    assert given > 8900
    assert given + len(parser.close().sightings) == 10_000


@pytest.mark.parametrize("step", [1, -1])
def test_a_twin_in_the_next_block_is_one_event(step):
    others = "".join(kernel_row(Event(apparmor("/b"))) for _ in range(600))
    blocks = [kernel_row(Event(apparmor("/a"))) + others, row("Jan 02 10:00:00", "/a")]
    assert [s.target for s in parse(*blocks[::step])].count("/a") == 1


@pytest.mark.parametrize(
    ("stamp", "when", "year"),
    [
        ((2019, 6, 20), "Jun 21", 2019),
        ((2019, 12, 31), "Jan  1", 2020),
        ((2020, 1, 1), "Dec 31", 2019),
        ((2020, 3, 1), "Feb 29", 2020),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_row_with_no_year_takes_it_from_an_audit_stamp(stamp, when, year, step):
    event = Event(apparmor("/b"), time.mktime((*stamp, 12, 0, 0, 0, 0, -1)))
    rows = [kernel_row(event), row(f"{when} 12:00:00", "/a")]
    times = {s.target: s.time for s in parse("".join(rows[::step]))}
    assert (times["/b"], time.localtime(times["/a"]).tm_year) == (event.time, year)
