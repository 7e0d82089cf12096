"""Read records back from the store."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import starmap

from msgspec import Struct

from collectors.records import Command, Gap, Sighting, Span
from observer.store.store import COMMAND, EVERY_SOURCE, SIGHTING, Store
from observer.window import DAY

# A command belongs to the moment of its result, as its denials do.
COMMAND_TIME = "coalesce(end, start)"
RAN = ("sandboxed", "unsandboxed", "unknown")


class Scope(Struct, frozen=True):
    """Narrows a query to a session (by the start of its id), or to a project and what is in it."""

    session: str | None = None
    project: str | None = None

    def includes(self, session: str | None, project: str | None) -> bool:
        if self.session and not (session or "").startswith(self.session):
            return False
        if not self.project:
            return True
        if self.project.startswith("/"):
            return f"{project}/".startswith(self.project.rstrip("/") + "/")
        return f"/{self.project}/" in f"{project}/"


ANYWHERE = Scope()


def sightings(
    store: Store, source: str, span: Span, condition: str = "1", values: Sequence[object] = ()
) -> Iterator[Sighting]:
    """In order of time. One with no time cannot be said to lie outside any span."""
    select = f"SELECT {SIGHTING} FROM sightings WHERE source = ? AND ({condition}) AND time"
    yield from starmap(Sighting, store.db.execute(f"{select} IS NULL", (source, *values)))
    timed = store.db.execute(f"{select} BETWEEN ? AND ? ORDER BY time", (source, *values, *span))
    yield from starmap(Sighting, timed)


def commands(
    store: Store, span: Span, condition: str = "1", values: Sequence[object] = ()
) -> list[Command]:
    query = (
        f"SELECT {COMMAND} FROM commands WHERE {COMMAND_TIME} BETWEEN ? AND ? AND ({condition})"
        f" ORDER BY {COMMAND_TIME}"
    )
    return list(starmap(Command, store.db.execute(query, (*span, *values))))


def commands_around(store: Store, span: Span, sources: Sequence[str]) -> list[Command]:
    """Those that may have been running when one of the sources saw something in the span."""
    seen = f"""EXISTS (SELECT 1 FROM sightings WHERE source IN ({",".join("?" * len(sources))})
        AND time BETWEEN start - 1 AND coalesce(end, start + {DAY}) + 1)"""
    condition = f"start <= ? AND (end IS NULL OR end >= ?) AND {seen}"
    reach = Span(span.start - DAY, span.end + DAY)
    return commands(store, reach, condition, (span.end, span.start, *sources))


def last_activity(store: Store, command: Command) -> float:
    """When the command's session last ran one, within a day of its start."""
    query = (
        f"SELECT max({COMMAND_TIME}) FROM commands"
        f" WHERE {COMMAND_TIME} BETWEEN ? AND ? AND session IS ?"
    )
    values = (command.start, command.start + DAY, command.session)
    return float(store.db.execute(query, values).fetchone()[0] or command.start)


def command(store: Store, call: str, time: float | None) -> Command | None:
    """Call ids can repeat between captures, so the one that began last before the time wins."""
    query = f"SELECT {COMMAND} FROM commands WHERE call = ? AND start <= ? ORDER BY start DESC"
    row = store.db.execute(query, (call, (time or 2.0**40) + 0.5)).fetchone()
    return Command(*row) if row else None


def command_counts(store: Store, span: Span, scope: Scope = ANYWHERE) -> dict[str, int]:
    counts = dict.fromkeys(RAN, 0)
    place = "NULL, NULL" if scope == ANYWHERE else "session, project"
    query = (
        f"SELECT sandboxing, {place}, count(*) FROM commands"
        f" WHERE {COMMAND_TIME} BETWEEN ? AND ? GROUP BY 1, 2, 3"
    )
    for sandboxing, session, project, count in store.db.execute(query, span):
        if sandboxing in counts and scope.includes(session, project):
            counts[sandboxing] += count
    return counts


def gaps(store: Store, source: str, span: Span) -> list[Gap]:
    rows: Iterable[tuple[str, str, float | None, float | None, str]] = store.db.execute(
        "SELECT * FROM gaps WHERE source IN (?, ?)"
        " AND (start IS NULL OR (end >= ? AND start <= ?)) ORDER BY start",
        (source, EVERY_SOURCE, *span),
    )
    return list(starmap(Gap, rows))


def command_texts(
    store: Store, span: Span, word: str, sandboxing: Sequence[str] = RAN
) -> list[str]:
    """The different commands that have a word in them."""
    query = (
        f"SELECT DISTINCT text FROM commands WHERE {COMMAND_TIME} BETWEEN ? AND ?"
        f" AND sandboxing IN ({','.join('?' * len(sandboxing))}) AND instr(text, ?)"
    )
    return [text for (text,) in store.db.execute(query, (*span, *sandboxing, word))]
