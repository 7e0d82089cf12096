"""Small questions that the daemon puts to the store itself, with no snapshot."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import starmap

from collectors.records import Command, Origin, Sighting, Span
from observer.config import SOURCE_NAMES
from observer.store.records import QUARTER
from observer.store.store import COMMAND, COMMAND_TIME, SIGHTING, Store

# To name the sources lets a query use the index of times.
SIGHTINGS = f"sightings WHERE source IN ({','.join(map(repr, SOURCE_NAMES))})"


def revision(store: Store) -> int:
    """It changes whenever another connection writes."""
    return int(store.value("PRAGMA data_version"))


def latest_commands(store: Store, origin: Origin, start: float) -> list[Command]:
    """From a time on, each session's latest command of each way to run, the oldest first."""
    query = f"""SELECT {COMMAND}, max({COMMAND_TIME}) AS time FROM commands
        WHERE {COMMAND_TIME} >= ? AND +origin = ?
        GROUP BY session, project, sandboxing, why ORDER BY time"""
    rows = store.db.execute(query, (start, store.find_origin(origin)))
    return [Command(*row[:-1]) for row in rows]


def current(store: Store, command: Command) -> Command:
    """What is on record of a command by now."""
    query = f"SELECT {COMMAND} FROM commands WHERE call = ? AND start = ?"
    rows = store.db.execute(query, (command.call, command.start)).fetchall()
    return next(starmap(Command, rows), command)


def first_verdicts(
    store: Store, origin: Origin, causes: Iterable[str], through: int, before: float
) -> list[tuple[str, float]]:
    """When each target was first recorded, among the sightings up to an id or before a time."""
    names = list(causes)
    query = f"""SELECT target, coalesce(min(time), 0) FROM sightings
        WHERE source = ? AND origin = ? AND (id <= ? OR +time < ?) AND target IS NOT NULL
        AND evidence = 'recorded' AND cause IN ({",".join("?" * len(names))}) GROUP BY target"""
    values = (origin.agent, store.find_origin(origin), through, before, *names)
    return store.db.execute(query, values).fetchall()


def declarations(store: Store, origin: Origin, after: int, since: float) -> list[Sighting]:
    """The hosts that commands declared since a time, among the sightings after an id."""
    query = f"""SELECT {SIGHTING} FROM sightings NOT INDEXED
        WHERE id > ? AND cause = 'announced' AND origin = ? AND time >= ?"""
    rows = store.db.execute(query, (after, store.find_origin(origin), since))
    return list(starmap(Sighting, rows))


def times_of_work(store: Store, origin: Origin) -> list[float]:
    """The quarters of an hour in which sandboxed commands began."""
    query = f"""SELECT DISTINCT CAST(start / {QUARTER} AS INTEGER) * {QUARTER} FROM commands
        WHERE +origin = ? AND sandboxing IN ('sandboxed', 'unknown')"""
    return [time for (time,) in store.db.execute(query, (store.find_origin(origin),))]


def sandboxed_projects(store: Store) -> dict[str, list[str]]:
    """Each agent's, of every profile, in which a command may have run in the sandbox."""
    query = """SELECT DISTINCT agent, project FROM commands JOIN origins ON id = origin
        WHERE project IS NOT NULL AND sandboxing NOT IN ('unsandboxed', 'refused')"""
    found: dict[str, list[str]] = {}
    for agent, project in store.db.execute(query).fetchall():
        found.setdefault(agent, []).append(project)
    return found


def fingerprints(store: Store, span: Span) -> dict[int, str]:
    """For each quarter of an hour that has records, a text that changes when they do."""
    found: dict[int, str] = defaultdict(str)
    for table, time, growth in (
        (f"{SIGHTINGS} AND", "time", "count"),
        ("commands WHERE", COMMAND_TIME, "2 * stage + original"),
        ("captures WHERE", "end", "end - start"),
    ):
        query = f"""SELECT CAST({time} / {QUARTER} AS INTEGER) * {QUARTER},
            count(*), total({growth}) FROM {table} {time} >= ? AND {time} < ? GROUP BY 1"""
        for quarter, count, total in store.db.execute(query, span).fetchall():
            found[quarter] += f"{time} {count} {total};"
    return found


def count_hosts(store: Store, span: Span) -> int:
    query = f"""SELECT count(DISTINCT target) FROM {SIGHTINGS} AND time BETWEEN ? AND ?
        AND kind = 'network' AND pid IS NULL"""
    return int(store.value(query, *span))


def gap_keys(store: Store, span: Span) -> list[tuple[str, str, float | None]]:
    query = """SELECT source, key, min(end, ?2) FROM gaps
        WHERE start IS NULL OR (end >= ?1 AND start <= ?2)"""
    return store.db.execute(query, span).fetchall()


def pruned_until(store: Store) -> float:
    return float(store.value("SELECT coalesce(max(end), 0) FROM gaps WHERE key = 'pruned'"))


def forget_periods(store: Store, source: str, before: float, states_before: float) -> None:
    """Of the cursors whose names begin with a time, drop the oldest, and the state of others."""
    older = "source = ? AND CAST(name AS INTEGER) <= ?"
    with store.transaction():
        store.db.execute(f"DELETE FROM cursors WHERE {older}", (source, before))
        query = f"UPDATE cursors SET state = x'' WHERE {older} AND state != x''"
        store.db.execute(query, (source, states_before))
