"""Copy what a question needs out of the store, so that nothing holds its lock while it computes."""

from collections.abc import Collection, Generator, Mapping

from collectors.records import Origin, Span
from observer.store import database
from observer.store.records import LONGEST_RETRY, TWIN_SECONDS
from observer.store.schema import THIS_MACHINE
from observer.store.store import COMMAND_TIME, Store
from observer.window import DAY

TWIN_LEAD = 60
SIGHTINGS = "source = :source AND origin = :origin"
WHOLE_TABLES = ("gaps", "intervals", "cursors")


def copy(
    store: Store,
    span: Span,
    sources: Collection[str],
    origins: Mapping[str, Origin],
    to_extend: bool = False,
) -> Store:
    """Around a span, the sightings of some sources, and the rest of what is from `origins`.

    A copy `to_extend` has the cursors too, so that it can be caught up when the store cannot.
    """
    numbers = {name: store.find_origin(origin) for name, origin in origins.items()}
    ours = f"+origin IN ({', '.join(str(n) for n in {THIS_MACHINE, *numbers.values()} - {None})})"
    around = {"start": span.start - DAY, "end": span.end + DAY}
    target = database.open_throwaway(keyed=to_extend)
    assert store.path is not None
    target.db.execute("ATTACH ? AS stored", (f"{store.path.as_uri()}?mode=ro",))
    with target.transaction("DEFERRED"):
        _take(target, "origins", f"id != {THIS_MACHINE}")
        for source in sources:
            _take_sightings(target, source, numbers.get(source), span)
        _take(target, "commands", f"{ours} AND {COMMAND_TIME} BETWEEN :start AND :end", **around)
        _take(target, "captures", f"{ours} AND end >= :start", **around)
        for table in WHOLE_TABLES if to_extend else ("gaps",):
            _take(target, table, ours)
    target.db.execute("DETACH stored")
    return target


def _take_sightings(target: Store, source: str, origin: int | None, span: Span) -> None:
    def take(condition: str, start: float = 0, end: float = 0) -> None:
        values = {"source": source, "origin": origin, "start": start, "end": end}
        _take(target, "sightings", f"{SIGHTINGS} AND {condition}", **values)

    margin = 0 if origin == THIS_MACHINE else LONGEST_RETRY
    take("time IS NULL")
    take("time BETWEEN :start AND :end", span.start - margin, span.end + margin)
    if target.value("SELECT 1 FROM main.sightings WHERE route = 'sandboxd' LIMIT 1"):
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


def has_read(store: Store, part_of_name: str) -> bool:
    return bool(store.value("SELECT 1 FROM cursors WHERE instr(name, ?) LIMIT 1", part_of_name))
