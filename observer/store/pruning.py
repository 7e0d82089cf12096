"""Drop old records, and leave a gap where they were."""

import os
import time

from observer.config import SOURCE_NAMES, Config
from observer.store.queries import COMMAND_TIME
from observer.store.store import Store
from observer.window import DAY

# Pruning waits for this much to be overdue, so that most runs write nothing.
SLACK = 3600


def prune(store: Store, config: Config) -> None:
    cutoff = time.time() - config.retention_days * DAY
    if (oldest := _oldest(store)) is not None and oldest < cutoff - SLACK:
        _drop(store, SOURCE_NAMES, cutoff, f"pruned after {config.retention_days} days")
    while size(store) > config.max_store_mb << 20 and _shrink(store, config):
        pass


def size(store: Store) -> int:
    pages, free, page = (
        store.db.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("page_count", "freelist_count", "page_size")
    )
    return int((pages - free) * page)


def _shrink(store: Store, config: Config) -> bool:
    """Drop the oldest fifth of the largest source, so that a noisy one spares the others."""
    counts = dict(store.db.execute("SELECT source, count(*) FROM sightings GROUP BY source"))
    times = "SELECT time FROM sightings WHERE source = ?1 AND time IS NOT NULL"
    commands = store.db.execute("SELECT count(*) FROM commands").fetchone()[0]
    counts["claude"] = counts.get("claude", 0) + commands
    source = max(counts, key=counts.__getitem__)
    if source == "claude":
        times += f" UNION ALL SELECT {COMMAND_TIME} FROM commands"
    query = f"{times} ORDER BY 1 LIMIT 1 OFFSET ?2"
    row = store.db.execute(query, (source, counts[source] // 5)).fetchone()
    if row:
        _drop(store, (source,), row[0] + 0.001, f"pruned to keep to {config.max_store_mb} MB")
    return row is not None


def _extent(store: Store, source: str, cutoff: float) -> list[float]:
    """The first and last times of what a source has before the cutoff."""
    places = [("time", f"sightings WHERE source = '{source}' AND")]
    if source == "claude":
        places.append((COMMAND_TIME, "commands WHERE"))
    found = (
        store.db.execute(f"SELECT {edge}({column}) FROM {table} {column} < ?", (cutoff,)).fetchone()
        for column, table in places
        for edge in ("min", "max")
    )
    return sorted(row[0] for row in found if row[0] is not None)


def _oldest(store: Store) -> float | None:
    now = time.time()
    return min((t for source in SOURCE_NAMES for t in _extent(store, source, now)), default=None)


def _drop(store: Store, sources: tuple[str, ...], cutoff: float, reason: str) -> None:
    db = store.db
    with store.transaction():
        for source in sources:
            if not (times := _extent(store, source, cutoff)):
                continue
            db.execute(
                "INSERT INTO gaps VALUES (?, 'pruned', ?, ?, ?) ON CONFLICT (source, key) DO UPDATE"
                " SET start = min(start, excluded.start), end = max(end, excluded.end),"
                " reason = excluded.reason",
                (source, times[0], times[-1], reason),
            )
            db.execute("DELETE FROM sightings WHERE source = ? AND time < ?", (source, cutoff))
        if "claude" in sources:
            db.execute(f"DELETE FROM commands WHERE {COMMAND_TIME} < ?", (cutoff,))
            db.execute("DELETE FROM captures WHERE end < ?", (cutoff,))
            gone = [(name,) for name in store.stamps("claude") if not os.path.lexists(name)]
            db.executemany("DELETE FROM cursors WHERE source = 'claude' AND name = ?", gone)
    db.executescript("PRAGMA incremental_vacuum")
