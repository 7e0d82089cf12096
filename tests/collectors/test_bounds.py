"""Whatever the input, parsers hold little of it and store no token from it."""

import time
import tracemalloc

import pytest

from collectors import shell
from collectors.audit import entries
from collectors.audit.joiner import Joiner
from collectors.audit.records import Record
from collectors.redact import redact_text
from collectors.seatbelt import rows
from collectors.seatbelt.sightings import sighting_in

ROW = "Sandbox: cat(7) deny(1) file-read-data /a"
TOKEN = "ghp" + "_" + "a1B2" * 9


def long_texts():
    return (f"{number}{'x' * 100_000}" for number in range(200))


def each(function, prefix=""):
    for text in long_texts():
        function(prefix + text)


def endless(start):
    parser = rows.LogParser()
    parser.read(start.encode())
    each(lambda text: parser.read(text.encode()))


@pytest.mark.parametrize(
    "work",
    [
        lambda: each(redact_text),
        lambda: each(shell.parse, "echo "),
        lambda: each(sighting_in, f"{ROW}\nViolation: "),
        lambda: endless(f"{ROW}\nViolation: deny\n"),
        lambda: endless("{\n"),
        lambda: list(entries.read_export(text.encode() for text in long_texts())),
    ],
    ids=["paths", "commands", "reports", "one report", "one object", "export"],
)
def test_twenty_megabytes_are_not_held(work):
    tracemalloc.start()
    try:
        work()
        assert tracemalloc.get_traced_memory()[1] < 18e6
    finally:
        tracemalloc.stop()


def test_equal_undated_rows_stay_apart_when_their_counts_are_forgotten(monkeypatch):
    monkeypatch.setattr(rows, "REMEMBERED", 3)
    text = "".join(f"{ROW}{number % 7}\n" for number in range(50))
    batch = rows.LogParser().read(text.encode(), last=True)
    assert len({sighting.key for sighting in batch.sightings}) == 50


def test_an_event_of_many_records_takes_linear_time():
    joiner, began = Joiner("auditd"), time.process_time()
    for number in range(50_000):
        joiner.add(Record("EXECVE", "1.000:1", f"a{number}=x"))
    assert time.process_time() - began < 2


def test_a_process_name_loses_its_token():
    batch = rows.LogParser().read(ROW.replace("cat", f"node {TOKEN}").encode(), last=True)
    joiner = Joiner("auditd")
    joiner.add(Record("AVC", "1.000:1", f'apparmor="DENIED" name="/a" exe="/tmp/{TOKEN}"'))
    joiner.flush()
    batch.extend(joiner.take())
    assert [sighting.process for sighting in batch.sightings] == ["node ***", "/tmp/***"]
