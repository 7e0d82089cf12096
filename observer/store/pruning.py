"""Drop old records, and leave a gap where they were."""

from observer.store import clock
from observer.store.schema import REACH
from observer.store.store import COMMAND_TIME, Store
from observer.window import DAY

# Pruning waits for this much to be overdue, so that most runs write nothing.
SLACK = 3600
# An agent's commands count to the source that has its name.
COMMANDS_OF = "commands WHERE +origin IN (SELECT id FROM origins WHERE agent = ?1)"
SIGHTINGS_OF = "sightings WHERE source = ?1"
RECORDS = (("time", SIGHTINGS_OF), (COMMAND_TIME, COMMANDS_OF))


def prune(store: Store, sources: tuple[str, ...], days: int, megabytes: int) -> None:
    cutoff = clock.trusted_now(store) - days * DAY
    for source in sources:
        if _has_any_before(store, source, cutoff - SLACK):
            _drop(store, source, cutoff, f"pruned after {days} days")
    while size(store) > megabytes << 20 and _shrink(store, sources, megabytes):
        pass


def size(store: Store) -> int:
    pages = store.value("PRAGMA page_count") - store.value("PRAGMA freelist_count")
    return int(pages * store.value("PRAGMA page_size"))


def counts(store: Store) -> dict[str, int]:
    return {name: store.value(f"SELECT count(*) FROM {name}") for name in ("sightings", "commands")}


def _has_any_before(store: Store, source: str, cutoff: float) -> bool:
    return any(
        store.value(f"SELECT 1 FROM {rows} AND {time} < ?2 LIMIT 1", source, cutoff)
        for time, rows in RECORDS
    )


def _shrink(store: Store, sources: tuple[str, ...], megabytes: int) -> bool:
    """Drop the oldest fifth of the largest source, so that a noisy one spares the others."""
    times = " UNION ALL ".join(f"SELECT {t} FROM {rows} AND {t} IS NOT NULL" for t, rows in RECORDS)
    count, source = max((store.value(f"SELECT count(*) FROM ({times})", s), s) for s in sources)
    cutoff = store.value(f"{times} ORDER BY 1 LIMIT 1 OFFSET ?2", source, count // 5)
    if cutoff is not None:
        _drop(store, source, cutoff + 0.001, f"pruned to keep to {megabytes} MB")
    return cutoff is not None


def _drop(store: Store, source: str, cutoff: float, reason: str) -> None:
    db = store.db
    with store.transaction():
        for time, rows in RECORDS:
            db.execute(
                f"INSERT INTO gaps SELECT origin, ?1, 'pruned', min({time}), max({time}), ?3, 0"
                f" FROM {rows} AND {time} < ?2 GROUP BY origin"
                " ON CONFLICT (origin, source, key) DO UPDATE SET reason = excluded.reason,"
                " start = min(start, excluded.start), end = max(end, excluded.end)",
                (source, cutoff, reason),
            )
            db.execute(f"DELETE FROM {rows} AND {time} < ?2", (source, cutoff))
        captures = COMMANDS_OF.replace("commands", "captures")
        db.execute(f"DELETE FROM {captures} AND end < ?2", (source, cutoff))
        digests = COMMANDS_OF.replace("commands", "digests")
        db.execute(f"DELETE FROM {digests} AND start < ?2", (source, cutoff + REACH))
    db.executescript("PRAGMA incremental_vacuum")
