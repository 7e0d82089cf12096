"""Copy what a question needs out of the store, so that nothing holds its lock while it computes."""

from collections.abc import Collection, Generator, Mapping
from typing import Literal

from collectors.records import Origin, Span
from collectors.spans import joined, subtract
from observer.store import database, digests
from observer.store.records import LONGEST_RETRY, TWIN_SECONDS
from observer.store.schema import NOT_CONNECTIONS, THIS_MACHINE
from observer.store.store import COMMAND_TIME, Store
from observer.window import DAY

# With "denials", a copy has no allowed connection. With "tally", digests stand for what they can.
Need = Literal["everything", "denials", "tally"]
HAS_REPORTS = "SELECT 1 FROM main.sightings WHERE route = 'sandboxd' LIMIT 1"
TWIN_LEAD = 60
SIGHTINGS = "source = :source AND origin = :origin"
WHOLE_TABLES = ("gaps", "intervals", "cursors")


def copy(
    store: Store,
    span: Span,
    sources: Collection[str],
    origins: Mapping[str, Origin],
    need: Need = "everything",
    to_extend: bool = False,
) -> Store:
    """Around a span, the sightings of some sources, and the rest of what is from `origins`.

    A copy `to_extend` has the cursors too, so that it can be caught up when the store cannot.
    """
    numbers = {name: store.find_origin(origin) for name, origin in origins.items()}
    agents = {number for number in numbers.values() if number}
    summed = [origins[name] for name in sources if need == "tally" and numbers.get(name) in agents]
    claimed = [number for origin in summed for number in digests.claim(store, origin, span)]
    target = database.open_throwaway(keyed=to_extend)
    assert store.path is not None
    target.db.execute("ATTACH ? AS stored", (f"{store.path.as_uri()}?mode=ro",))
    with target.transaction("DEFERRED"):
        _take(target, "origins", f"id != {THIS_MACHINE}")
        theirs = f"SELECT * FROM stored.digests WHERE id IN ({_listed(claimed)})"
        target.db.execute(f"CREATE TABLE main.digests AS {theirs}")
        for source in sources:
            for part in _undigested(target, numbers.get(source), span):
                _take_sightings(target, source, numbers.get(source), part, need)
        for origin in agents:
            _take_work(target, origin, span, need)
        for table in WHOLE_TABLES if to_extend else ("gaps",):
            _take(target, table, f"+origin IN ({_listed({THIS_MACHINE, *agents})})")
    target.db.execute("DETACH stored")
    return target


def _listed(numbers: Collection[int]) -> str:
    return ", ".join(map(str, numbers))


def _undigested(target: Store, origin: int | None, span: Span) -> list[Span]:
    query = "SELECT start, end FROM main.digests WHERE origin = ? AND body IS NOT NULL ORDER BY 1"
    done = [Span(*row) for row in target.db.execute(query, (origin,))]
    return subtract(span, done) if done else [span]


def _take_work(target: Store, origin: int, span: Span, need: Need) -> None:
    commands = f"+origin = {origin} AND {COMMAND_TIME} BETWEEN :start AND :end"
    captures = f"+origin = {origin} AND end >= :start AND start <= :end"
    parts = _undigested(target, origin, span)
    for start, end in joined([Span(part.start - DAY, part.end + DAY) for part in parts]):
        _take(target, "commands", commands, start=start, end=end)
        if need != "denials":
            _take(target, "captures", captures, start=start, end=end)
    if parts != [span]:
        # Today's settings decide what these come to, so no digest can stand for them.
        _take(target, "commands", f"sandboxing != 'sandboxed' AND {commands}", **span._asdict())


def _take_sightings(target: Store, source: str, origin: int | None, span: Span, need: Need) -> None:
    ours = SIGHTINGS
    if need == "denials" and origin != THIS_MACHINE:
        ours += f" AND {NOT_CONNECTIONS}"

    def take(condition: str, start: float = 0, end: float = 0) -> None:
        values = {"source": source, "origin": origin, "start": start, "end": end}
        _take(target, "sightings", f"{ours} AND {condition}", **values)

    margin = 0 if origin == THIS_MACHINE else LONGEST_RETRY
    take("time IS NULL")
    take("time BETWEEN :start AND :end", span.start - margin, span.end + margin)
    if origin == THIS_MACHINE and target.value(HAS_REPORTS):
        # The kernel's twin of a report can lie just outside the span.
        take("time >= :start AND time < :end", span.start - TWIN_SECONDS, span.start)
        take("time > :start AND time <= :end", span.end, span.end + TWIN_SECONDS)


def _take(target: Store, table: str, condition: str, **values: object) -> None:
    query = f"INSERT OR IGNORE INTO main.{table} SELECT * FROM stored.{table} WHERE {condition}"
    target.db.execute(query, values)


def newest(store: Store) -> int:
    return int(store.value("SELECT coalesce(max(id), 0) FROM sightings"))


def span_of_arrivals(store: Store, after: int, window: Span) -> Span:
    """That of the sightings after an id, back to where an agent's may have a kernel twin."""
    query = f"""SELECT min(time - {TWIN_LEAD} * (origin != {THIS_MACHINE})), max(time)
        FROM sightings NOT INDEXED WHERE id > ? AND time >= ?"""
    ((start, end),) = store.db.execute(query, (after, window.start)).fetchall()
    return Span(start or 0, end or 0)


def workplaces(store: Store) -> Generator[tuple[str | None, str | None], None, None]:
    """The session and the project of everything that is stored."""
    query = "SELECT DISTINCT session, project FROM commands UNION ALL"
    yield from store.db.execute(f"{query} SELECT DISTINCT session, directory FROM sightings")


def subagents(store: Store, session: str) -> frozenset[str]:
    """The sessions of those that have one of their own. `session` is the start of an id."""
    query = "SELECT anchor FROM captures WHERE basis = 'subagent' AND instr(anchor, ?) = 1"
    return frozenset(anchor.partition("/")[2] for (anchor,) in store.db.execute(query, (session,)))


def has_read(store: Store, part_of_name: str) -> bool:
    return bool(store.value("SELECT 1 FROM cursors WHERE instr(name, ?) LIMIT 1", part_of_name))
