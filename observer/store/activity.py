"""Small questions that the daemon puts to the store itself, with no snapshot."""

from collections.abc import Iterable
from itertools import starmap

from collectors.records import Command, Origin, Sighting
from observer.store.records import QUARTER
from observer.store.store import COMMAND, COMMAND_TIME, SIGHTING, Store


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


def sandboxed_projects(store: Store) -> list[str]:
    """Those of every profile in which a command may have run in the sandbox."""
    query = """SELECT DISTINCT project FROM commands
        WHERE project IS NOT NULL AND sandboxing NOT IN ('unsandboxed', 'refused')"""
    return [project for (project,) in store.db.execute(query)]
