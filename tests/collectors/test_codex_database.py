"""`logs_2.sqlite`, which keeps only some of the proxy's verdicts."""

import os
import sqlite3
from contextlib import closing

import pytest

from collectors.codex.loglines import VERDICTS
from tests.support.home import targets
from tests.support.rollouts import blocked, verdict
from tests.support.transcripts import stamp

TABLE = """CREATE TABLE logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, target TEXT, feedback_log_body TEXT, thread_id TEXT)"""


@pytest.fixture
def database(home, thread):
    with closing(sqlite3.connect(home.path / ".codex/logs_2.sqlite", isolation_level=None)) as db:
        db.execute("PRAGMA journal_mode = WAL")
        db.execute(TABLE)
        yield db


def connect(thread, database, host, *decision, logged=False):
    call = thread.script("text(await tools.exec_command({cmd: 'fetch'}))")
    if logged:
        thread.verdict(host, *decision)
    name, rest = verdict(thread.id, host, *decision).split(" ", 1)
    request = (
        f"http::serve{{url.full=http://{host}/?k=URL-TEXT agent={verdict(thread.id, 'x.test')}}}"
    )
    body = f"{request}: {name} event.timestamp={stamp(thread.time + 0.002)} {rest}"
    database.execute("INSERT INTO logs VALUES (NULL, ?, ?, NULL)", (VERDICTS, body))
    thread.item("fetch", *((blocked(host), -1) if decision else ()))
    thread.printed(call)


def reached(home):
    return {
        host["host"]: host["reached"] for host in home.json("hosts")["hosts"] if host["reached"]
    }


def test_its_hosts_are_listed_while_codex_writes_and_give_no_coverage(home, thread, database):
    connect(thread, database, "a.test")
    assert reached(home) == {"a.test": 1}
    connect(thread, database, "a.test")
    database.execute("BEGIN IMMEDIATE")
    connect(thread, database, "b.test")
    assert reached(home) == {"a.test": 2}
    database.execute("COMMIT")
    assert reached(home) == {"a.test": 2, "b.test": 1}
    found = home.json("hosts")
    assert (found["status"], found["coverage"]) == ("unobservable", 0)
    assert b"-TEXT" not in home.stored_bytes()


@pytest.mark.parametrize("log_comes_late", [False, True])
def test_a_verdict_in_the_log_too_counts_once(home, thread, database, log_comes_late):
    connect(thread, database, "a.test")
    thread.turn()
    connect(thread, database, "a.test", logged=True)
    connect(thread, database, "no.test", "deny", "not_allowed", logged=True)
    if log_comes_late:
        aside = thread.log.rename(thread.log.with_name("aside"))
        assert reached(home) == {"a.test": 2}
        aside.rename(thread.log)
    assert reached(home) == {"a.test": 2} and targets(home.report()) == {"no.test:443": 1}


def test_nothing_is_left_beside_a_closed_database(home, thread, database):
    connect(thread, database, "a.test")
    database.close()
    before = sorted(os.listdir(home.path / ".codex"))
    assert reached(home) == {"a.test": 1} and sorted(os.listdir(home.path / ".codex")) == before


@pytest.mark.parametrize("make", [os.mkfifo, os.mkdir, lambda path: path.write_text("x" * 999)])
def test_one_that_cannot_be_read_changes_no_answer(home, thread, make):
    thread.run("ls")
    make(home.path / ".codex/logs_2.sqlite")
    assert home.report()["status"] == "ok"
