"""Open the store, and set it aside when it is corrupt."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

from collectors.records import Batch, Gap, Span
from observer import locations
from observer.errors import Refusal
from observer.store.locks import ingest_lock
from observer.store.schema import MIGRATIONS, VERSION
from observer.store.store import EVERY_SOURCE, Store
from observer.window import DAY

FILE = "store.db"
BUSY_SECONDS = 10


class NewerStore(Refusal):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            f"{path} has format {version}, and this observer knows only {VERSION}: upgrade it"
        )


def open_writable(directory: Path) -> Store:
    path = locations.make_private(directory) / FILE
    # Closing any descriptor of the file would drop this process's SQLite locks on it.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    if not os.access(path, os.W_OK) or not os.access(directory, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    return _migrated(_connect(str(path)), path)


def open_readonly(directory: Path) -> Store | None:
    """None when there is no store yet."""
    path = directory / FILE
    if not path.exists():
        return None
    store = _connect(f"{path.as_uri()}?mode=ro", uri=True)
    try:
        version = store.version()
        if version > VERSION:
            raise NewerStore(path, version)
        if 0 < version < VERSION:
            raise Refusal(f"{path} needs an upgrade: run observer once outside the sandbox")
    except BaseException:
        store.close()
        raise
    if version:
        return store
    store.close()
    return None


def open_throwaway() -> Store:
    """SQLite keeps it in memory, and spills to an unlinked file of its own if it grows large."""
    store = _connect("")
    store.db.executescript("PRAGMA journal_mode = OFF; PRAGMA cache_size = -30000")
    return _migrated(store, Path())


def open_overlay(directory: Path, span: Span) -> Store:
    """A throwaway copy of what is stored about a span, to catch up in when we cannot write."""
    overlay = open_throwaway()
    stored = open_readonly(directory)
    if stored is None:
        return overlay
    with closing(stored), stored.transaction("DEFERRED"), overlay.transaction():
        since = (span.start - DAY,)
        for table, condition, values in (
            ("sightings", "time >= ? OR time IS NULL", since),
            ("commands", "coalesce(end, start) >= ?", since),
            *((name, "1", ()) for name in ("captures", "gaps", "intervals", "cursors")),
            *((name, "1", ()) for name in ("postures", "milestones")),
        ):
            rows = stored.db.execute(f"SELECT * FROM {table} WHERE {condition}", values)
            marks = ",".join("?" * len(rows.description))
            overlay.db.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
    return overlay


def _connect(name: str, uri: bool = False) -> Store:
    return Store(sqlite3.connect(name, timeout=BUSY_SECONDS, isolation_level=None, uri=uri))


def _migrated(store: Store, path: Path) -> Store:
    try:
        if store.version() < VERSION:
            store.db.execute("PRAGMA auto_vacuum = INCREMENTAL")
            with store.transaction():
                for version in range(store.version(), VERSION):
                    for statement in MIGRATIONS[version].split(";"):
                        store.db.execute(statement)
                    store.db.execute(f"PRAGMA user_version = {version + 1}")
        if store.version() > VERSION:
            raise NewerStore(path, store.version())
    except BaseException:
        store.close()
        raise
    return store


def is_corrupt(error: BaseException) -> bool:
    """Busy, full and read-only are not."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(directory: Path) -> None:
    """Keep a corrupt store under another name, and start one that knows what it lacks."""
    with ingest_lock(directory, BUSY_SECONDS):
        # Another process may have replaced it while we waited.
        with suppress(sqlite3.DatabaseError), closing(_connect(str(directory / FILE))) as store:
            if store.db.execute("PRAGMA integrity_check(1)").fetchone() == ("ok",):
                return
        now = time.time()
        kept = directory / f"{FILE}.corrupt-{time.time_ns()}"
        with suppress(FileNotFoundError):
            (directory / f"{FILE}-journal").rename(f"{kept}-journal")
        (directory / FILE).rename(kept)
        with closing(open_writable(directory)) as store:
            reason = f"the store was corrupt, and was set aside as {kept.name}"
            store.commit(EVERY_SOURCE, Batch(gaps=[Gap(EVERY_SOURCE, kept.name, 0, now, reason)]))
