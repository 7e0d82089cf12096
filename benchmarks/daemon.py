"""Measure the daemon's latency, idle cost and throughput: python -m benchmarks.daemon."""

import argparse
import itertools
import json
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks import inputs
from benchmarks.harness import OBSERVER, Scratch

SERIALS = itertools.count(1)


def stored(home: Scratch) -> int:
    uri = f"{(home.state / 'store.db').as_uri()}?mode=ro"
    with closing(sqlite3.connect(uri, uri=True, timeout=30)) as db:
        return int(db.execute("SELECT coalesce(max(id), 0) FROM sightings").fetchone()[0])


@contextmanager
def running(home: Scratch) -> Iterator[psutil.Process]:
    with subprocess.Popen([OBSERVER, "daemon"], env=home.env, stderr=subprocess.DEVNULL) as daemon:
        try:
            process = psutil.Process(daemon.pid)
            # It has backfilled once it stops using the processor.
            while process.cpu_percent(2) > 2:
                pass
            yield process
        finally:
            daemon.terminate()


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


def kernel_rows(count: int) -> str:
    serials = itertools.islice(SERIALS, count)
    return "".join(inputs.audit_event(time.time(), n, f"/opt/cache/{n}", True) for n in serials)


def idle(process: psutil.Process, seconds: float) -> None:
    before = sum(process.cpu_times()[:4])
    time.sleep(seconds)
    share = (sum(process.cpu_times()[:4]) - before) / seconds
    memory = process.memory_info().rss / 2**20
    print(f"idle for {seconds:.0f} s: {share:.2%} of a core, {memory:.0f} MB")


def result_row(session: inputs.Session, **fields: object) -> str:
    session.rows.clear()
    # A row is stamped up to four seconds after the one before it.
    session.time = time.time() - 4
    result = {"type": "tool_result", "tool_use_id": session.uuid(), "content": ""}
    session.row("user", message={"content": [result]}, **fields)
    return session.rows[0]


def refusal(session: inputs.Session, host: str) -> str:
    field = [{"kind": "network", "host": host, "port": 443}]
    return result_row(session, sandboxed=True, sandboxViolations=field)


def latency(home: Scratch, log: Path, samples: int) -> None:
    dice = random.Random(1)
    session = inputs.Session(dice, time.time(), "x" * 40_000)
    transcript = home.claude / "projects" / "new.jsonl"
    writers = {transcript: partial(refusal, session, "a.test"), log: partial(kernel_rows, 1)}
    for path, make in writers.items():
        delays = []
        for _ in range(samples):
            time.sleep(dice.uniform(0, 0.1))
            before, began = stored(home), time.perf_counter()
            append(path, make())
            while stored(home) == before:
                time.sleep(0.002)
            delays.append(time.perf_counter() - began)
        p99 = statistics.quantiles(delays, n=100)[98]
        print(f"latency, {path.name}: median {statistics.median(delays):.3f} s, p99 {p99:.3f} s")


def flood(home: Scratch, log: Path, process: psutil.Process, rate: int, seconds: int) -> None:
    began, memory, name = time.monotonic(), [], "count(*) FROM sightings WHERE source = 'auditd'"
    with closing(sqlite3.connect(home.state / "store.db", timeout=60)) as db:
        expected = db.execute(f"SELECT {name}").fetchone()[0] + rate * seconds
        for tick in range(seconds * 10):
            append(log, kernel_rows(rate // 10))
            memory.append(process.memory_info().rss / 2**20)
            time.sleep(max(began + (tick + 1) / 10 - time.monotonic(), 0))
        ended = time.monotonic()
        while (
            count := db.execute(f"SELECT {name}").fetchone()[0]
        ) < expected and time.monotonic() < ended + 120:
            time.sleep(0.1)
    print(
        f"{rate * seconds:,} denials in {ended - began:.0f} s: {expected - count} lost,"
        f" all stored {time.monotonic() - ended:.1f} s after the last,"
        f" memory {memory[len(memory) // 6]:.0f} MB early and {memory[-1]:.0f} MB at the end"
    )


def alert_delays(home: Scratch, log: Path, rounds: int) -> None:
    """From the write to the alert's arrival. Each round has a new daemon, for the rate limit."""
    received, dice = home.path / "received", random.Random(2)
    received.touch()
    settings, transcript = home.claude / "settings.json", home.claude / "projects" / "alerts.jsonl"
    session = inputs.Session(dice, time.time(), "x" * 40_000)
    base = (home.path / "config.toml").read_text()
    delays = defaultdict(list)

    def switch(enabled: bool) -> None:
        sandbox = {
            "enabled": enabled,
            "network": {"strictAllowlist": True, "deniedDomains": ["*.denied.test"]},
            "filesystem": {"denyWrite": [str(home.path / "config.toml")]},
            # They are only looked for.
            **dict.fromkeys(("bwrapPath", "socatPath"), "/bin/true"),
        }
        settings.write_text(json.dumps({"sandbox": sandbox}))

    def refuse(domain: str, others: int = 0) -> None:
        append(log, kernel_rows(others))
        append(transcript, refusal(session, f"h{next(SERIALS)}.{domain}"))

    causes: dict[str, Callable[[], None]] = {
        "a deny-listed host": lambda: refuse("denied.test"),
        "a deny-listed host behind 2,000 other denials": lambda: refuse("denied.test", 2000),
        "a new host": lambda: refuse("new.test"),
        "the sandbox switched off": lambda: switch(False),
    }
    for _ in range(rounds):
        home.configure(base)
        with running(home):
            switch(True)
        home.configure(f'{base}alert_command = ["/bin/sh", "-c", "cat >> ~/received"]')
        with running(home):
            time.sleep(3)
            for name, cause in [*causes.items()] * 2:
                time.sleep(dice.uniform(1, 1.3))
                size, began = received.stat().st_size, time.perf_counter()
                cause()
                while received.stat().st_size == size:
                    if time.perf_counter() > began + 60:
                        sys.exit(f"no alert came for {name}")
                    time.sleep(0.002)
                delays[name].append(time.perf_counter() - began)
                switch(True)
    for name, found in delays.items():
        median, longest = statistics.median(found), max(found)
        print(f"alert, {name}, {len(found)} times: median {median:.2f} s, longest {longest:.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--idle", type=float, default=240, help="seconds; 240 has two sweeps")
    parser.add_argument("--flood", type=int, default=60, help="seconds")
    parser.add_argument("--alerts", type=int, default=5, help="rounds")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        home = Scratch(Path(directory))
        inputs.history(home.claude, 1, 5000, 29, 0)
        log = home.path / "audit" / "audit.log"
        log.parent.mkdir()
        # An empty log proves nothing, so the daemon would take the source for blind.
        log.write_text(kernel_rows(1))
        home.configure(f'sources = ["claude", "auditd"]\naudit_log = "{log}"')
        with running(home) as process:
            idle(process, arguments.idle)
            latency(home, log, 300)
            flood(home, log, process, 10_000, arguments.flood)
        home.forget()
        log.write_text(kernel_rows(1))
        alert_delays(home, log, arguments.alerts)


if __name__ == "__main__":
    main()
