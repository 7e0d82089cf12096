"""Time each command beside its peer: python -m benchmarks.commands [--scale 0.1] [CASE ...]."""

import argparse
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import OBSERVER, Scratch, Timing

BASELINE = [sys.executable, "-c", "import sqlite3, json, argparse"]
JQ = "jq -c .sandboxViolations .claude/projects/*/*.jsonl > /dev/null"
DUCKDB = (
    'import duckdb; print(duckdb.sql("SELECT sum(len(sandboxViolations)) FROM read_ndjson('
    "'.claude/projects/*/*.jsonl', columns={sandboxViolations: 'JSON[]'})\").fetchall())"
)
PIPELINE = (
    r"grep 'Sandbox: .* deny' rows.log"
    r" | sed -E 's/.*Sandbox: ([^(]+)\([0-9]+\) deny\([0-9]+\) ([^ ]+).*/\1 \2/'"
    " | sort | uniq -c | sort -rn"
)


@dataclass(frozen=True)
class Row:
    """`target` is the most that our time may be, as a multiple of the peer's."""

    work: str
    peer_name: str
    ours: Timing
    peer: Timing
    target: float

    def __str__(self) -> str:
        ratio = self.ours.seconds / self.peer.seconds
        return (
            f"| {self.work} | {self.ours.seconds:.3f} s | {self.ours.megabytes:.0f} MB"
            f" | {self.peer_name}: {self.peer.seconds:.3f} s | {ratio:.2f}"
            f" | {self.target:.2f}{'' if ratio <= self.target else ', missed'} |"
        )


@dataclass(frozen=True)
class Plan:
    home: Scratch
    scale: float
    seed: int
    runs: int

    def observer(self, arguments: str, fresh: bool = False) -> Timing:
        command = [OBSERVER, *arguments.split()]
        return self.home.time(command, self.runs, *([self.home.forget] if fresh else []))

    def peer(self, command: str | list[str]) -> Timing:
        return self.home.time(command, self.runs)


def transcripts(plan: Plan) -> Iterator[Row]:
    inputs.history(plan.home.claude, plan.seed, int(555 * plan.scale), 29, 850)
    size = sum(path.stat().st_size for path in plan.home.claude.rglob("*.jsonl")) / 1e6
    jq = plan.peer(JQ)
    recent = plan.observer("report --window 15m", fresh=True)
    first = plan.observer("report --window 30d", fresh=True)
    yield Row(f"First `report --window 30d`, {size:.0f} MB", "jq", first, jq, 1 / 3)
    again, duckdb = plan.observer("report --window 30d"), plan.peer([sys.executable, "-c", DUCKDB])
    yield Row("The same report again", "DuckDB", again, duckdb, 1 / 2)
    yield Row("First `report --window 15m`", "jq", recent, jq, 1 / 10)


def seatbelt(plan: Plan) -> Iterator[Row]:
    rows = int(300_000 * plan.scale)
    inputs.seatbelt(plan.home.path / "rows.log", plan.seed, rows)
    ours, peer = plan.observer("report --from rows.log"), plan.peer(PIPELINE)
    yield Row(f"`report --from` {rows:,} Seatbelt rows", "grep, sed, sort, uniq", ours, peer, 1 / 2)


def audit_window(plan: Plan) -> Iterator[Row]:
    log = plan.home.path / "audit" / "audit.log"
    inputs.audit_log(log, plan.seed, 1000 * plan.scale, 7)
    plan.home.configure(f'sources = ["auditd"]\naudit_log = "{log}"')
    since = time.strftime("%m/%d/%y %H:%M:%S", time.localtime(time.time() - 900))
    peer = plan.peer(f"LC_ALL=C ausearch -if {log} -ts {since} --success no > /dev/null")
    ours = plan.observer("report --all --window 15m", fresh=True)
    yield Row(
        f"Last 15 minutes of a {1000 * plan.scale:,.0f} MB audit.log", "ausearch", ours, peer, 1 / 2
    )


def audit_whole(plan: Plan) -> Iterator[Row]:
    inputs.audit_log(plan.home.path / "audit.log", plan.seed, 200 * plan.scale, 7)
    peer = plan.peer("ausearch -if audit.log --success no -i > /dev/null")
    ours = plan.observer("report --all --from audit.log")
    yield Row(f"All of a {200 * plan.scale:.0f} MB audit.log", "ausearch", ours, peer, 2)


def large_store(plan: Plan) -> Iterator[Row]:
    log, timings = plan.home.path / "audit" / "audit.log", []
    log.parent.mkdir()
    plan.home.configure(f'sources = ["claude", "auditd"]\naudit_log = "{log}"')
    for count in (1000, stored := int(1_000_000 * plan.scale)):
        plan.home.forget()
        with log.open("w") as file:
            # Both stores have the same 20 events in the window, and the rest before it.
            file.writelines(
                inputs.audit_events(plan.seed, count - 20, 80, 1, until=time.time() - 1000)
            )
            file.writelines(inputs.audit_events(plan.seed, 20, 0.001, 1))
        plan.home.once([OBSERVER, "report", "--window", "85d"])
        timings.append(plan.observer("report --all --window 15m"))
    yield Row(
        f"`report --window 15m`, {stored:,} events stored",
        "with 1,000",
        timings[1],
        timings[0],
        1.2,
    )


def ninety_days(plan: Plan) -> Iterator[Row]:
    home = plan.home
    inputs.history(home.claude, plan.seed, int(450 * plan.scale), 89, 20, debug=True)
    home.once([OBSERVER, "init", "--apply", "--yes"])
    home.once([OBSERVER, "propose", "--window", "90d", "--output", "stage2.json"])
    home.once([OBSERVER, "propose", "--window", "90d", "--apply", "--force", "--yes"])
    baseline = plan.peer(BASELINE)
    for command in ("hosts", "propose", "replay stage2.json", "doctor"):
        ours = plan.observer(f"{command} --window 90d")
        yield Row(f"`{command.split()[0]}` on 90 days", "Python's start", ours, baseline, 8)


def wrapper(plan: Plan) -> Iterator[Row]:
    def settle() -> None:
        time.sleep(0.5)

    alone = plan.home.time(["true"], plan.runs * 3)
    wrapped = plan.home.time([OBSERVER, "run", "--", "true"], plan.runs * 3, settle)
    baseline = plan.home.time(BASELINE, plan.runs * 3, settle)
    delay = Timing(wrapped.seconds - alone.seconds, wrapped.megabytes)
    yield Row("Delay that `run` adds", "Python's start", delay, baseline, 2.5)


CASES: dict[str, Callable[[Plan], Iterator[Row]]] = {
    case.__name__: case
    for case in (
        transcripts,
        seatbelt,
        audit_window,
        audit_whole,
        large_store,
        ninety_days,
        wrapper,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each input's size")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    print("| Work | observer | Memory | Peer | Ratio | Target |\n|---|---|---|---|---|---|")
    for name in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as directory:
            plan = Plan(Scratch(Path(directory)), arguments.scale, arguments.seed, arguments.runs)
            for row in CASES[name](plan):
                print(row, flush=True)


if __name__ == "__main__":
    main()
