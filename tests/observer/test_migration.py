"""tests/fixtures/format1 is what release 0.1.0 stored and listed, for two profiles in /home/dev.

format2 is the same for release 0.2.0, with one profile.
"""

import json
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from observer.store import database
from tests.support.needs import ROOT

FIXTURE = ROOT / "tests/fixtures/format1"
EVER = ("--since", "2020-01-01")
KEPT = ("verdict", "kind", "operation", "target", "process", "reason", "session", "evidence")


@pytest.fixture
def old(home):
    def moved(name):
        text = (FIXTURE / name).read_text()
        for part in (".claude", "work"):
            text = text.replace(f"/home/dev/{part}/", f"{home.path}/{part}/")
        return text

    (home.state / "changes").mkdir(parents=True)
    with closing(sqlite3.connect(home.state / "store.db")) as db:
        db.executescript(moved("store.sql"))
        # Deleted rows leave their bytes in free pages.
        db.executescript(
            "PRAGMA secure_delete = OFF; CREATE TABLE t (a);"
            f" INSERT INTO t VALUES ('{'hunter2' * 50_000}'); DROP TABLE t"
        )
    (home.state / "changes/000001-1.json").write_text(moved("change.json"))
    home.settings(moved("settings.json"))
    (home.path / "work/projects").mkdir(parents=True)
    home.configure(
        sources=["claude", "auditd", "unified-log"],
        audit_log="/nonexistent",
        log_command="/nonexistent",
        retention_days=36500,
    )
    return home


def tally(events):
    counts = Counter()
    for event in events:
        # This one holds a password, and is redacted again.
        target = "URL" if "db.test" in (event["target"] or "") else event["target"]
        counts[tuple((event | {"target": target})[key] for key in KEPT)] += event["count"]
    return counts


def listed(home, **options):
    return home.events("--verdict", "all", "--all", *EVER, **options)


def released():
    return [json.loads(line) for line in (FIXTURE / "events.jsonl").read_text().splitlines()]


def test_it_opens_whole_and_each_profile_gets_its_own(old):
    work = [event for event in released() if event["target"] == "work.test:443"]
    assert tally(listed(old)) == tally(released()) - tally(work)
    others = old.events(
        "--verdict", "allowed", *EVER, env={"CLAUDE_CONFIG_DIR": f"{old.path}/work"}
    )
    assert tally(others) == tally(work) != {}
    report = old.report(*EVER, "--source", "claude")
    assert report["commands"] == {"sandboxed": 10, "unsandboxed": 1, "unknown": 0}
    assert any("not JSON" in gap["reason"] for gap in report["sources"][0]["gaps"])
    hosts = old.json("hosts")
    assert hosts["window"].startswith("since") and old.json("hosts", *EVER)["coverage"] == 1


def test_every_row_gets_its_cause_and_connections_are_summed_up(old):
    with closing(database.open_writable(old.state)) as store:
        rows = store.db.execute("SELECT target, cause, count FROM sightings").fetchall()
    assert {target: cause for target, cause, _ in rows if "db.test" not in target} == {
        "a.test:443": "not-listed",
        "paste.test:443": "deny-listed",
        "b.test:443": "not-approved",
        "c.test:443": "permitted",
        "d.test:443": "permitted",
        "e.test:443": "listed",
        "work.test:443": "permitted",
        "g.test:22": "no-route",
        "/home/dev/private.txt": "hidden",
        "/opt/x": "read-only",
        "/opt/kernel": "read-only",
        "/etc/x": "security-module",
        "com.apple.a": "service",
        "/Users/alex/Documents": "system-policy",
        "local:*:3000": "listening",
    }
    assert [count for target, _, count in rows if target == "c.test:443"] == [3]


def test_no_old_secret_is_left_in_the_file(old):
    assert old.stored_bytes().count(b"hunter2Xy") >= 4
    listed(old)
    assert b"hunter2" not in old.stored_bytes()


def test_a_call_that_was_waiting_gets_its_result(old):
    rows = (FIXTURE / "transcript.jsonl").read_text() + (FIXTURE / "result.jsonl").read_text()
    session = json.loads(rows.split("\n")[0])["sessionId"]
    old.file(f".claude/projects/-home-dev-project/{session}.jsonl", rows)
    refused = [e for e in listed(old) if e["target"] in ("late.test:443", "a.test:443")]
    assert [e["command"] for e in refused] == ["curl https://a.test", "cargo login ***"]


def test_inside_a_sandbox_it_opens_whole_and_is_left_as_it_is(old):
    before = old.stored_bytes()
    confined = listed(old, env={"SANDBOX_RUNTIME": "1"})
    assert old.stored_bytes() == before and tally(confined) == tally(listed(old))


def test_a_failure_leaves_the_old_store_whole(old, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("observer.store.clock.set_readings", lambda *_: 1 / 0)
        database.open_writable(old.state)
    assert tally(listed(old)).total() == tally(released()).total() - 1


def test_its_tables_are_those_of_a_new_store(old, tmp_path):
    def tables(directory):
        with closing(database.open_writable(directory)) as store:
            return set(store.db.execute("SELECT type, tbl_name, sql FROM sqlite_schema"))

    assert tables(old.state) == tables(tmp_path / "new")


def test_undo_takes_back_its_change(old):
    assert old.run("undo", "--yes").returncode == 0
    assert json.loads(old.settings_file.read_text()) == {"model": "m"}


def test_format_2_opens_whole(home):
    fixture = FIXTURE.with_name("format2")
    home.state.mkdir()
    with closing(sqlite3.connect(home.state / "store.db")) as db:
        db.executescript((fixture / "store.sql").read_text())
    home.configure(sources=["claude"], retention_days=36500)
    events = [json.loads(line) for line in (fixture / "events.jsonl").read_text().splitlines()]
    assert tally(listed(home)) == tally(events) != {}
    hosts = json.loads((fixture / "hosts.json").read_text())["hosts"]
    for _ in ("digests are made", "digests are read"):
        rows = zip(home.json("hosts", *EVER)["hosts"], hosts, strict=True)
        assert all(row.items() >= expected.items() for row, expected in rows)
    assert home.json("propose", *EVER)["rejected"] == ["b.test"]


def test_an_upgraded_store_is_like_a_new_one(old, tmp_path):
    def shape(directory):
        with closing(database.open_writable(directory)) as store:
            return sorted(store.db.execute("SELECT type, name, sql FROM sqlite_master"), key=str)

    assert shape(old.state) == shape(tmp_path / "new")
