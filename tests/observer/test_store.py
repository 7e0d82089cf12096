import fcntl
import os
import random
import sqlite3
import subprocess
import time

import pytest
from msgspec import structs

from collectors.records import Batch, Command, Origin, Sighting, Span
from observer.store import database, pruning
from tests.support.home import targets, verdict
from tests.support.needs import need_root
from tests.support.stores import records_of
from tests.support.transcripts import stamp


def many_refusals(home, sessions=20, each=100):
    for _ in range(sessions):
        session = home.session()
        for _ in range(each):
            session.refuse("a.test")
    return sessions * each


def test_it_is_private_and_holds_no_secret_prompt_or_output(home):
    session = home.session()
    session.bash(
        "KEY=hunter2 curl https://u:hunter2@a.test/hunter2", "OUTPUT-TEXT", refused=["a.test:443"]
    )
    session.call("KEY=hunter2 sleep 9")
    assert home.report()["count"] == 1
    assert not any(
        word in home.stored_bytes() for word in (b"hunter2", b"PROMPT-TEXT", b"OUTPUT-TEXT")
    )
    assert not any(path.stat().st_mode & 0o077 for path in [home.state, *home.state.iterdir()])


def test_it_outlives_deleted_transcripts(home):
    session = home.session()
    session.refuse("a.test")
    home.report()
    session.path.unlink()
    assert targets(home.report()) == {"a.test:443": 1}


def test_reports_at_once_agree(home):
    total = many_refusals(home)
    running = [home.start("report", "--json", stdout=subprocess.PIPE) for _ in range(4)]
    assert all(f'"count":{total},'.encode() in process.communicate()[0] for process in running)


def test_kills_lose_and_double_nothing(home):
    total, dice = many_refusals(home, 60), random.Random(1)
    for _ in range(12):
        process = home.start("report", stdout=subprocess.DEVNULL)
        time.sleep(dice.uniform(0.05, 0.3))
        process.kill()
        process.wait()
    report = home.report()
    assert (report["count"], report["commands"]["sandboxed"]) == (total, total)


def test_a_newer_store_is_refused_and_left_alone(home):
    home.report()
    with sqlite3.connect(home.state / "store.db") as db:
        db.execute("PRAGMA user_version = 99")
    before = home.stored_bytes()
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and "format 99" in report["reason"]
    assert home.stored_bytes() == before


def test_old_records_are_pruned_and_leave_a_gap(home):
    home.session(ago=100 * 86400).refuse("old.test")
    home.session(ago=80 * 86400).refuse("kept.test")
    report = home.report("--window", "200d")
    assert (targets(report), report["complete"]) == ({"kept.test:443": 1}, False)
    assert home.report("--window", "90d")["complete"]


def test_pruning_by_size_takes_from_the_largest_source(home):
    store, now = database.open_writable(home.state), time.time()
    rows = [
        Sighting("auditd", str(n), now - 500 + n / 100, "kernel", "other", "other", "x" * 99, None)
        for n in range(30_000)
    ]
    command = Command(
        "c", now - 900, now - 899, 2, True, "sandboxed", None, "ls", "s", "/p", None, None, None
    )
    store.ledger("auditd", Origin()).commit(Batch(sightings=rows))
    store.ledger("claude", Origin("claude", "/c")).commit(Batch(commands=[command]))
    pruning.prune(store, ("claude", "auditd"), days=90, megabytes=1)
    assert (home.state / "store.db").stat().st_size <= 1 << 20
    records = records_of(store, "auditd", "claude")
    assert list(records.commands(Span(0, now))) == [command]
    assert list(records.kernel_rows(Span(0, now)))[-1] == rows[-1]
    assert len(records.gaps("auditd", Span(0, now))) == 1


def test_coverage_from_before_the_clock_was_set_back_does_not_count(home):
    ledger, now = database.open_throwaway().ledger("journald", Origin()), time.time()
    ledger.commit(Batch(covered=[Span(now - 900, now + 3600)]))
    assert ledger.uncovered(Span(now - 60, now)) == [Span(now - 60, now)]


def days_ahead(home, days):
    shift = f"import time\nreal = time.time\ntime.time = lambda: real() + {days} * 86400\n"
    return {"PYTHONPATH": str(home.file(f"clock{days}/sitecustomize.py", shift).parent)}


def test_a_clock_that_jumps_ahead_erases_nothing(home):
    session = home.session(ago=80 * 86400)
    session.refuse("a.test")
    home.report("--window", "90d")
    session.path.unlink()
    home.report()
    for _ in range(2):
        home.report(env=days_ahead(home, 365))
    assert targets(home.report("--window", "90d")) == {"a.test:443": 1}


def test_time_that_has_really_passed_prunes_and_going_back_reads_it_again(home):
    home.session().refuse("a.test")
    home.report()
    for days, left in ((365, 1), (367, 0)):
        assert home.report("--window", "400d", env=days_ahead(home, days))["seen"] == left
    assert targets(home.report()) == {"a.test:443": 1}


def test_an_emptied_store_is_a_gap(home):
    home.session().bash("ls")
    assert verdict(home.report()) == ("ok", 0, 0)
    (home.state / "store.db").write_bytes(b"")
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None) and "emptied" in report["reason"]


def test_a_reader_that_stalls_holds_no_lock(home):
    many_refusals(home)
    stalled = home.start("events", "--json", stdout=subprocess.PIPE)
    try:
        assert stalled.stdout.readline()
        home.session().refuse("new.test")
        assert home.report()["note"] is None and stalled.poll() is None
    finally:
        stalled.kill()
        stalled.wait()


def test_connections_are_summed_up_and_a_second_reading_adds_none(home):
    session = home.session()
    session.reach(*["a.test"] * 50, "b.test")
    home.run("hosts")
    session.log("[SandboxDebug] User allowed: a.test:443")
    home.run("hosts")
    session.debug.rename(session.debug.with_suffix(".1.txt"))
    session.reach("a.test")
    reached = {row["host"]: row["reached"] for row in home.json("hosts")["hosts"]}
    assert reached == {"a.test": 52, "b.test": 1}
    assert home.json("status")["store"]["sightings"] == 3


def test_a_sum_that_began_before_the_window_counts_in_it(home):
    session = home.session()
    session.reach("a.test")
    session.time += 30
    session.log("[SandboxDebug] User allowed: a.test:443")
    events = home.events("--verdict", "allowed", "--since", stamp(session.time - 5))
    assert [event["target"] for event in events] == ["a.test:443"]


def in_mount_namespace(script, directory):
    need_root()
    return ["unshare", "--mount", "sh", "-c", f'{script} && exec "$@"', str(directory)]


def test_it_opens_from_a_read_only_mount(home):
    session = home.session()
    session.refuse("stored.test")
    home.report()
    session.path.unlink()
    home.session().refuse("new.test")
    report = home.report(prefix=in_mount_namespace('mount --bind -o ro "$0" "$0"', home.state))
    assert targets(report) == {"stored.test:443": 1, "new.test:443": 1}
    assert report["status"] == "violations" and "nothing was saved" in report["note"]


def test_a_full_disk_loses_nothing(home):
    total = many_refusals(home)
    home.state.mkdir()
    report = home.report(
        prefix=in_mount_namespace('mount -t tmpfs -o size=200k x "$0"', home.state)
    )
    assert report["count"] == total and "nothing was saved" in report["note"]


def test_a_locked_store_is_not_corrupt_and_loses_nothing(home, monkeypatch, capsys):
    from observer.cli.main import run

    monkeypatch.setattr(database, "BUSY_SECONDS", 0.1)
    home.report()
    home.session().refuse("a.test")
    with open(home.state / "ingest.lock") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        assert run(["report"]) == 1
    holder = sqlite3.connect(home.state / "store.db", isolation_level=None)
    holder.execute("BEGIN EXCLUSIVE")
    assert run(["report"]) == 2 and "locked" in capsys.readouterr().out
    holder.close()
    assert (home.report()["count"], list(home.state.glob("*corrupt*"))) == (1, [])


@pytest.mark.parametrize("offset", [0, 8192])
def test_a_corrupt_store_is_set_aside_and_is_a_gap(home, offset):
    home.session().refuse("a.test")
    home.report()
    path = home.state / "store.db"
    damaged = path.read_bytes()[:offset] + os.urandom(path.stat().st_size - offset)
    path.write_bytes(damaged)
    report = home.report()
    assert (report["count"], report["complete"]) == (1, False) and "corrupt" in report["reason"]
    assert [kept.read_bytes() for kept in home.state.glob("*corrupt*")] == [damaged]


def test_a_shared_directory_keeps_its_mode_and_our_files_stay_private(home):
    home.state.mkdir()
    home.state.chmod(0o1777)
    home.run("init", "--apply", "--yes")
    assert home.state.stat().st_mode & 0o7777 == 0o1777
    assert {path.stat().st_mode & 0o077 for path in home.state.iterdir()} == {0}


@pytest.mark.parametrize("count", [1, 199, 200, 1234])
def test_records_come_back_as_they_went_in_whichever_values_they_share(count):
    rows = [
        Sighting("auditd", str(n), n + 0.5, "kernel", "other", "other", "open", f"/{n % 3}", pid=7)
        for n in range(count)
    ]
    rows[count // 2] = structs.replace(rows[count // 2], pid=None, command="ls", count=2)
    store = database.open_throwaway()
    for _ in range(2):
        store.ledger("auditd", Origin()).commit(Batch(sightings=rows))
    assert list(records_of(store, "auditd").kernel_rows(Span(0, count))) == rows
