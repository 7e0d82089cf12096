"""The daemon's word that the store is current, and when a confined observer can take it."""

import os
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from collectors.records import Unobservable
from observer import locations, sources
from observer.errors import Refusal
from observer.sources import SourceStatus
from observer.store import database, locks
from observer.store.store import Store
from observer.window import Window

INTERVAL = 5
FRESH = 20


class Health(Struct):
    """The store has all of one source from `since` to `through`."""

    name: str
    since: float | None = None
    through: float | None = None
    reason: str | None = None
    remedy: str | None = None
    canary: str | None = None


class Heartbeat(Struct):
    time: float
    pid: int
    claude_dir: str
    sources: list[Health]


class Vouched(Struct):
    store: Store
    statuses: list[SourceStatus]
    note: str


def write(store: Store, beat: Heartbeat | None) -> None:
    if beat:
        values = (msgspec.json.encode(beat),)
        store.db.execute("INSERT OR REPLACE INTO heartbeat VALUES (1, ?)", values)
    else:
        store.db.execute("DELETE FROM heartbeat")


def read(store: Store) -> Heartbeat | None:
    row = store.db.execute("SELECT state FROM heartbeat").fetchone()
    return msgspec.json.decode(row[0], type=Heartbeat) if row else None


def is_fresh(beat: Heartbeat | None) -> bool:
    """The lock tells at once that a daemon was killed, and the time that one has stalled."""
    held = locks.is_locked(locations.state_dir() / locks.DAEMON_LOCK)
    return beat is not None and held and abs(time.time() - beat.time) < FRESH


def vouch(window: Window, names: Sequence[str], confined: bool) -> Vouched | str:
    """The store, if a daemon vouches for the window; else why none does."""
    directory = locations.state_dir()
    try:
        store = database.open_readonly(directory)
        beat = read(store) if store else None
    except (sqlite3.Error, OSError, Refusal) as error:
        return f"the store cannot be read: {error}"
    if store is None or beat is None:
        return "no daemon is running (see `observer service install`)"
    health = [source for source in beat.sources if not names or source.name in names]
    doubt = _doubt(beat, health, window, names)
    if not doubt and confined and _writable(directory):
        doubt = f"the sandbox can write {directory}, so the store proves nothing"
    if doubt:
        store.close()
        return doubt
    statuses = [_status(source, [other.name for other in health]) for source in health]
    age = time.time() - min(
        (s.through for s in health if s.through and not s.reason), default=beat.time
    )
    return Vouched(
        store, statuses, f"from the daemon's store, current as of {max(age, 0):.0f} s ago"
    )


def _doubt(
    beat: Heartbeat, health: list[Health], window: Window, names: Sequence[str]
) -> str | None:
    if not is_fresh(beat):
        return f"the daemon's heartbeat is stale ({abs(time.time() - beat.time):.0f} s old)"
    if beat.claude_dir != str(locations.claude_dir()):
        return f"the daemon watches {beat.claude_dir}, not {locations.claude_dir()}"
    if missing := set(names) - {source.name for source in health}:
        return f"the daemon does not read {', '.join(sorted(missing))}"
    for source in health:
        behind = min(window.span.end, time.time() - FRESH) > (source.through or 0)
        if not source.reason and (source.since is None or source.since > window.start or behind):
            return f"the daemon has not covered this window of {source.name}"
    return None


def _writable(directory: Path) -> bool:
    """Ask, and do not try: a refused write would be a denial of our own making."""
    return any(os.access(path, os.W_OK) for path in (directory, directory / database.FILE))


def _status(source: Health, names: list[str]) -> SourceStatus:
    blind = Unobservable(source.reason, source.remedy or "") if source.reason else None
    return sources.status_of(source.name, blind, names)
