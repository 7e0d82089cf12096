"""Time reports over transcripts, and start-up."""

import sys
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import inputs
from benchmarks.harness import BASELINE, Plan, Row, Timing
from benchmarks.inputs import Shape
from observer.terminal import plural

DUCKDB = (
    'import duckdb; print(duckdb.sql("SELECT sum(len(sandboxViolations)) FROM read_ndjson('
    "'.claude/projects/*/*.jsonl', columns={sandboxViolations: 'JSON[]'})\").fetchall())"
)
FIRST = "report --window 30d"


def _history(plan: Plan, sessions: float, shape: Shape) -> tuple[str, Timing]:
    """Write the transcripts, and give their size and the peer's time."""
    inputs.history(plan.home.claude, plan.seed, max(int(sessions), 1), 29, 850, shape=shape)
    sizes = [path.stat().st_size for path in plan.home.claude.rglob("*.jsonl")]
    size = f"{sum(sizes) / 1e6:.0f} MB in {plural(len(sizes), 'file')}"
    return size, plan.peer([sys.executable, "-c", DUCKDB])


def usual(plan: Plan) -> Iterator[Row]:
    size, duckdb = _history(plan, 540 * plan.scale, Shape())
    recent = plan.observer("report --window 15m", fresh=True)
    yield Row(f"First `{FIRST}`, {size}", "DuckDB", plan.observer(FIRST, fresh=True), duckdb)
    yield Row("The same report again", "DuckDB", plan.observer(FIRST), duckdb)
    yield Row("Again, with `--html`", "DuckDB", plan.observer(f"{FIRST} --html a.html"), duckdb)
    yield Row("`events --window 30d`", "DuckDB", plan.observer("events --window 30d"), duckdb)
    yield Row("First `report --window 15m`", "DuckDB", recent, duckdb)


def shaped(name: str, sessions: int, shape: Shape, plan: Plan) -> Iterator[Row]:
    size, duckdb = _history(plan, sessions * plan.scale, shape)
    yield Row(f"First report, {name}: {size}", "DuckDB", plan.observer(FIRST, fresh=True), duckdb)
    yield Row("The same report again", "DuckDB", plan.observer(FIRST), duckdb)


def huge(plan: Plan) -> Iterator[Row]:
    yield from shaped("a few long sessions", 4, Shape(calls=int(8000 * plan.scale)), _whole(plan))


def saved(plan: Plan) -> Iterator[Row]:
    size, duckdb = _history(plan, 1, Shape(calls=int(16_000 * plan.scale)))
    (path,) = plan.home.claude.rglob("*.jsonl")
    yield Row(f"`report --from`, {size}", "DuckDB", plan.observer(f"report --from {path}"), duckdb)


def start(plan: Plan) -> Iterator[Row]:
    """With the default sources, as far as this machine has them."""
    plan.home.configure("")
    python = plan.peer(BASELINE)
    for command in ("--version", "report --source claude", "events --source claude", "status"):
        yield Row(f"`{command}`, nothing to read", "Python's start", plan.observer(command), python)


def _whole(plan: Plan) -> Plan:
    return Plan(plan.home, 1, plan.seed, plan.runs)


CASES: dict[str, Callable[[Plan], Iterator[Row]]] = {
    "transcripts": usual,
    "huge": huge,
    "tiny": partial(shaped, "short sessions", 7000, Shape(calls=3)),
    "scripts": partial(shaped, "long here-documents", 500, Shape(script=15_000)),
    "failures": partial(shaped, "half of the commands fail", 540, Shape(failing=0.5)),
    "saved": saved,
    "start": start,
}
