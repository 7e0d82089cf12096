import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import threading
import time
from contextlib import closing, suppress

import pytest

from observer.window import iso
from tests.support.home import OBSERVER, targets, verdict, wait_for
from tests.support.kernel import (
    NO_PID,
    Event,
    apparmor,
    append,
    build_journal,
    failed_write,
    journal_entry,
    seatbelt,
    stand_in_log,
)
from tests.support.macos import log_calls, stand_in_sandbox_exec
from tests.support.needs import need_root, need_tool

PATIENCE = 60


class Daemon:
    def __init__(self, home):
        self.home, self.log, self.processes = home, home.path / "daemon.log", []

    @property
    def process(self):
        return self.processes[-1]

    def spawn(self, *arguments, prefix=()):
        # A group of its own lets the tools that it started be ended with it.
        with self.log.open("a") as log:
            argv = [*prefix, OBSERVER, "daemon", *arguments]
            options = {"stdin": subprocess.DEVNULL, "stderr": log, "start_new_session": True}
            self.processes.append(
                subprocess.Popen(argv, env=self.home.env, cwd=self.home.project, **options)
            )

    def kill(self):
        """SIGKILL also ends a daemon that is stopped or stuck."""
        for process in self.processes:
            if process.returncode is None:
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait(PATIENCE)

    def start(self, *arguments):
        self.spawn(*arguments)
        wait_for(
            lambda: (
                self.beat().get("pid") == self.process.pid
                and all(map(settled, self.beat()["sources"]))
            ),
            PATIENCE,
        )

    def rows(self, query):
        """Straight from the store, since every command would catch up by itself."""
        with suppress(sqlite3.OperationalError), closing(self.connect()) as db:
            return [row[0] for row in db.execute(query)]
        return []

    def connect(self):
        return sqlite3.connect(f"{(self.home.state / 'store.db').as_uri()}?mode=ro", uri=True)

    def beat(self):
        return json.loads(next(iter(self.rows("SELECT state FROM heartbeat")), "{}"))

    def stored(self):
        return sorted(self.rows("SELECT target FROM sightings"))

    def records(self, event):
        records = map(json.loads, self.log.read_text().splitlines())
        return [record for record in records if record["event"] == event]


def settled(health):
    return health["blind"] or (health["since"] or time.time()) < time.time() - 86000


@pytest.fixture
def daemon(home):
    running = Daemon(home)
    yield running
    running.kill()


@pytest.fixture
def follow(home):
    """Starts `events --follow`, and returns a function that lists the targets it has given."""
    path, followers = home.path / "followed", []

    def start():
        with path.open("w") as output:
            followers.append(home.start("events", "--follow", "--json", stdout=output))
        return lambda: [json.loads(line)["target"] for line in path.read_text().split("\n")[:-1]]

    yield start
    for follower in followers:
        follower.kill()
        follower.wait(PATIENCE)


def confined(home, writable=False):
    need_tool("bwrap")
    return {
        "prefix": [
            "bwrap",
            "--dev-bind" if writable else "--ro-bind",
            "/",
            "/",
            "--dev",
            "/dev",
            "--unshare-net",
        ]
    }


def test_it_backfills_follows_and_stops_cleanly(home, daemon):
    old = home.session(ago=20 * 86400)
    old.refuse("old.test")
    old.age()
    daemon.start()
    home.session(cwd="/home/dev/new", ago=1).refuse("new.test")
    wait_for(lambda: daemon.stored() == ["new.test:443", "old.test:443"])
    assert "another daemon" in home.run("daemon").stderr
    status = home.json("status")
    assert status["daemon"]["pid"] == daemon.process.pid and status["sources"][0]["lag"] < 10
    assert status["store"]["bytes"] > 0 and "s behind" in home.run("status").stdout
    daemon.process.terminate()
    assert daemon.process.wait(10) == 0 and daemon.records("stopped")
    assert not home.json("status")["daemon"]["running"]


def test_directories_that_appear_later_or_again(home, daemon):
    shutil.rmtree(home.claude)
    daemon.start()
    for name in ("a", "b"):
        session = home.session(ago=1)
        time.sleep(1.2)
        session.reach(f"{name}.test")
        wait_for(lambda name=name: f"{name}.test:443" in daemon.stored())
        shutil.rmtree(home.claude)


def link_directory(link, elsewhere):
    link.symlink_to(elsewhere)


def link_file(link, elsewhere):
    link.with_suffix(".jsonl").symlink_to(elsewhere / "a.jsonl")


def hard_link_file(link, elsewhere):
    (elsewhere / "a.jsonl").touch()
    link.with_suffix(".jsonl").hardlink_to(elsewhere / "a.jsonl")


def move_in_a_link(link, elsewhere):
    (outside := elsewhere.with_name("outside")).mkdir()
    (outside / "link").symlink_to(elsewhere)
    outside.rename(link)


@pytest.mark.parametrize(
    ("make", "place", "later"),
    [
        (link_directory, "projects/p", False),
        (link_directory, "projects/p/s/subagents", True),
        (link_directory, "projects", True),
        (link_file, "projects/p/a", False),
        (link_file, "projects/p/a", True),
        (hard_link_file, "projects/p/a", True),
        (move_in_a_link, "projects/p", True),
    ],
)
def test_what_is_written_behind_a_link_is_read(home, daemon, make, place, later):
    session = home.session(ago=1)
    session.refuse("a.test")
    rows = session.path.read_text()
    shutil.rmtree(home.claude)
    (home.claude / place).parent.mkdir(parents=True)
    (elsewhere := home.path / "elsewhere").mkdir()
    if later:
        daemon.start()
    make(home.claude / place, elsewhere)
    if not later:
        daemon.start()
    time.sleep(1.5)
    before = time.time()
    append(elsewhere / "a.jsonl", rows)
    wait_for(lambda: (daemon.beat()["sources"][0]["through"] or 0) > before + 1, PATIENCE)
    assert daemon.stored() == ["a.test:443"]


def test_it_creates_nothing_for_the_client_and_does_not_poll_for_its_own_link(home, daemon):
    (home.claude / "debug").mkdir()
    (home.claude / "debug/latest").symlink_to(home.claude / "debug/gone.txt")
    before = sorted(home.claude.rglob("*"))
    daemon.start()
    assert sorted(home.claude.rglob("*")) == before
    assert not daemon.records("cannot watch, so polling")


def test_a_missing_client_directory_is_not_made_or_vouched_for(home, daemon):
    shutil.rmtree(home.claude)
    daemon.start()
    assert daemon.beat()["sources"][0]["blind"] and not home.claude.exists()


def test_it_polls_when_watches_are_exhausted(home, daemon):
    need_root()
    session = home.session()
    # A user namespace has limits of its own, so the machine's stay as they are.
    limit = 'echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"'
    daemon.spawn(prefix=["unshare", "--user", "--map-root-user", "sh", "-c", limit, "sh"])
    wait_for(lambda: daemon.records("started"))
    time.sleep(1)
    session.refuse("a.test")
    wait_for(lambda: daemon.stored() == ["a.test:443"])
    assert daemon.records("cannot watch, so polling")


def test_a_confined_report_has_an_answer_only_while_the_daemon_vouches(home, daemon):
    home.session().refuse("a.test")
    daemon.start()
    report = home.report(**confined(home))
    assert verdict(report) == ("violations", 1, 1) and "current as of" in report["note"]
    assert "can write" in home.report(**confined(home, writable=True))["reason"]
    assert "not covered" in home.report("--window", "200d", **confined(home))["reason"]
    assert "does not read" in home.report("--source", "auditd", **confined(home))["reason"]
    daemon.kill()
    report = home.report(**confined(home))
    assert verdict(report) == ("unobservable", 2, None) and "stale" in report["reason"]


def test_a_daemon_that_has_stalled_does_not_vouch(home, daemon):
    sandbox = confined(home)
    daemon.start()
    with closing(sqlite3.connect(home.state / "store.db", isolation_level=None, timeout=20)) as db:
        beat = daemon.beat() | {"time": time.time() - 60}
        db.execute("BEGIN EXCLUSIVE")
        daemon.process.send_signal(signal.SIGSTOP)
        db.execute("UPDATE heartbeat SET state = ?", (json.dumps(beat).encode(),))
        db.execute("COMMIT")
    report = home.report(**sandbox)
    assert verdict(report) == ("unobservable", 2, None) and "stale" in report["reason"]


def test_it_exits_to_be_restarted_after_an_upgrade_of_the_store(home, daemon):
    daemon.start()
    with closing(sqlite3.connect(home.state / "store.db", timeout=20)) as db:
        db.execute("PRAGMA user_version = 99")
    assert daemon.process.wait(20) == 75


def test_a_full_disk_only_delays(home, daemon):
    need_root()
    home.state.mkdir()
    mounted = 'mount -t tmpfs -o size=2m x "$OBSERVER_STATE_DIR" && exec "$@"'
    daemon.spawn(prefix=["unshare", "--mount", "sh", "-c", mounted, "sh"])
    wait_for(lambda: daemon.records("started"))
    inside = ["nsenter", "--mount", "--target", str(daemon.process.pid)]
    subprocess.run(
        [*inside, "sh", "-c", 'cat /dev/zero > "$0"', home.state / "filler"],
        capture_output=True,
        timeout=PATIENCE,
    )
    session = home.session(ago=1)
    session.refuse("a.test")
    wait_for(lambda: daemon.records("source is unobservable"))
    subprocess.check_call([*inside, "rm", home.state / "filler"], timeout=PATIENCE)
    wait_for(lambda: daemon.records("source is observed again"))
    session.path.unlink()
    assert targets(home.report(prefix=inside)) == {"a.test:443": 1}


def test_a_failing_source_does_not_hold_up_the_others(home, daemon):
    stand_in_log(home, ending="time.sleep(600)", tool_timeout=3)
    daemon.spawn()
    home.session(ago=1).refuse("a.test")
    wait_for(lambda: daemon.stored() == ["a.test:443"])
    assert not daemon.records("source is unobservable")
    wait_for(lambda: daemon.records("source is unobservable"))


def log_health(daemon):
    return next((s for s in daemon.beat().get("sources", []) if s["name"] == "unified-log"), {})


@pytest.mark.parametrize(("misses", "result"), [(0, "delivered"), (99, "silent")])
def test_the_macos_canary_is_never_counted_and_its_silence_is_blindness(
    home, daemon, misses, result
):
    sandbox = confined(home)
    stand_in_log(home, retention_days=1)
    stand_in_sandbox_exec(home, misses)
    daemon.start()
    assert wait_for(lambda: daemon.records("canary"), PATIENCE)[0]["result"].startswith(result)
    expected = ("ok", 0, 0) if result == "delivered" else ("unobservable", 2, None)
    wait_for(lambda: verdict(home.report("--all", **sandbox)) == expected, PATIENCE)


def test_a_missed_canary_is_tried_again(home, daemon):
    stand_in_log(home, retention_days=1)
    stand_in_sandbox_exec(home, misses=1)
    daemon.start()
    wait_for(lambda: log_health(daemon)["canary"] == "delivered", PATIENCE)
    wait_for(lambda: not log_health(daemon)["blind"])
    assert daemon.records("canary")[0]["result"].startswith("silent")


@pytest.mark.parametrize("route", ["log.stream", "log.rows"])
def test_a_new_row_clears_a_silent_canary_and_an_old_one_does_not(home, daemon, route):
    message = f"Sandbox: git({NO_PID}) deny(1) mach-lookup a"
    stand_in_log(home, seatbelt(message), retention_days=1)
    stand_in_sandbox_exec(home, misses=99)
    daemon.start()
    wait_for(lambda: log_health(daemon)["blind"], PATIENCE)
    append(home.path / route, seatbelt(message, time.time()))
    wait_for(lambda: not log_health(daemon)["blind"], PATIENCE)


def test_a_slow_log_is_backfilled_to_the_end(home, daemon):
    row = seatbelt(f"Sandbox: git({NO_PID}) deny(1) mach-lookup old", time.time() - 80000)
    stand_in_log(home, row, "time.sleep(0.7)", retention_days=1, tool_timeout=2)
    daemon.spawn()
    wait_for(lambda: daemon.stored() == ["old"], 2 * PATIENCE)


def test_follow_takes_the_daemons_rows_and_runs_no_log_itself(home, daemon, follow):
    stand_in_log(home, retention_days=1, sources=["unified-log"])
    daemon.start()
    given, calls = follow(), len(log_calls(home))
    for count, name in enumerate("abc", 1):
        row = seatbelt(f"Sandbox: git({NO_PID}) deny(1) mach-lookup {name}", time.time())
        append(home.path / "log.stream", row)
        wait_for(lambda count=count: len(given()) == count, PATIENCE if count == 1 else 4.5)
    assert given() == ["a", "b", "c"] and len(log_calls(home)) == calls


def test_stream_and_show_give_each_row_once_and_show_fills_in_for_a_drop(home, daemon):
    stand_in_log(home, retention_days=1)
    daemon.start()
    now = time.time()
    first, second = (seatbelt(f"Sandbox: git({NO_PID}) deny(1) mach-lookup {n}", now) for n in "ab")
    append(home.path / "log.stream", first)
    wait_for(lambda: daemon.stored() == ["a"])
    shown = json.loads(first) | {"timestamp": json.loads(seatbelt("", now + 0.01))["timestamp"]}
    append(home.path / "log.rows", json.dumps(shown) + "\n" + second)
    append(home.path / "log.stream", "=== Messages dropped during live streaming\n")
    wait_for(lambda: daemon.stored() == ["a", "b"])


@pytest.mark.parametrize("library", [True, False])
def test_the_journal_is_followed(home, daemon, library):
    need_tool("journalctl", "systemd-journal-remote")
    if not library:
        home.env["PYTHONPATH"] = str(
            home.file("hide/systemd/__init__.py", "raise ImportError").parents[1]
        )
    path = build_journal(
        home.path / "journal/system.journal", journal_entry(time.time() - 9, "boot")
    )
    home.configure(sources=["journald"], journal_dir=path.parent, audit_log="/nonexistent")
    daemon.start()
    time.sleep(0.5)
    build_journal(path, Event(apparmor("/a")).export)
    wait_for(lambda: daemon.stored() == ["/a"])


def test_each_denial_can_be_logged_as_one_record(home, daemon):
    home.session().refuse("earlier.test")
    daemon.start("--log-denials")
    session = home.session(ago=0)
    session.refuse("a.test", verdicts=["Denied by config rule: a.test:443"] * 2)
    session.refuse("b.test")
    wait_for(lambda: len(daemon.records("denial")) >= 2)
    time.sleep(1)
    assert [(r["target"], r["session"]) for r in daemon.records("denial")] == [
        ("a.test:443", session.id), ("b.test:443", session.id),
    ]  # fmt: skip


@pytest.mark.parametrize("with_daemon", [False, True])
@pytest.mark.parametrize("kernel_first", [False, True])
def test_follow_gives_each_denial_once(home, daemon, follow, with_daemon, kernel_first):
    log = home.file("audit/audit.log", "")
    home.configure(sources=["claude", "auditd"], audit_log=log)
    session = home.session(ago=5)
    session.refuse("first.test")
    if with_daemon:
        daemon.start()
    given = follow()
    wait_for(given, PATIENCE)
    call = session.call("touch /x")
    row = Event(failed_write("/x"), session.time + 0.05).log
    output = "touch: cannot touch '/x': Read-only file system"
    steps = [lambda: session.result(call, output, True), lambda: append(log, row)]
    steps[kernel_first]()
    wait_for(lambda: "/x" in given())
    steps[not kernel_first]()
    time.sleep(1.2)
    session.refuse("last.test")
    wait_for(lambda: "last.test:443" in given())
    assert given() == ["first.test:443", "/x", "last.test:443"]


def test_100_kills_during_writes_and_rotations_lose_and_double_nothing(home, daemon):
    began = time.time()
    log = home.file("audit/audit.log", Event([("DAEMON_START", "op=start")], began - 1000).log)
    home.configure(sources=["claude", "auditd"], audit_log=log)
    written, done, dice = [], threading.Event(), random.Random(5)

    def write():
        session, rotations, cuts = home.session(ago=800), 0, random.Random(6)
        while not done.wait(0.005):
            number = len(written)
            text = Event(failed_write(f"/k/{number}")).log
            line = session.result_line(session.call("./x"), refused=[f"h{number}.test:443"])
            session.time -= 0.19
            for part in (slice(cut := cuts.randrange(200)), slice(cut, None)):
                append(log, text[part])
                session.write(line[part])
                time.sleep(0.001)
            written.extend([f"/k/{number}", f"h{number}.test:443"])
            if cuts.random() < 0.01:
                rotations += 1
                for older in range(rotations, 0, -1):
                    os.rename(f"{log}.{older - 1}" if older > 1 else log, f"{log}.{older}")
                log.touch()
                session = home.session(ago=800)

    writer = threading.Thread(target=write, daemon=True)
    writer.start()
    try:
        for _ in range(100):
            starts = daemon.log.read_text().count('"started"') if daemon.log.exists() else 0
            daemon.spawn()
            wait_for(
                lambda starts=starts: daemon.log.read_text().count('"started"') > starts, PATIENCE
            )
            time.sleep(dice.uniform(0, 0.15))
            daemon.kill()
        wait_for(lambda: len(written) > 1000, PATIENCE)
    finally:
        done.set()
        writer.join(PATIENCE)
    daemon.start()
    wait_for(lambda: len(daemon.stored()) >= len(written), 3 * PATIENCE)
    assert daemon.stored() == sorted(written)
    report = home.report("--all", "--since", iso(began - 900))
    assert (report["count"], report["complete"]) == (len(written), True)
