"""Open the store, and set it aside when it is corrupt."""

import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from collectors.records import Batch, Gap
from observer import locations
from observer.errors import Refusal
from observer.store import schema
from observer.store.locks import ingest_lock
from observer.store.records import INDEXES
from observer.store.schema import THIS_MACHINE, VERSION
from observer.store.store import EVERY_SOURCE, Ledger, Store

FILE = "store.db"
BUSY_SECONDS = 10
Error = sqlite3.Error
# All that can keep a store from being opened or written.
TROUBLE = (Error, OSError, Refusal)


class NewerStore(Refusal):
    def __init__(self, path: Path, version: int) -> None:
        super().__init__(
            f"{path} has format {version}, and this observer knows only {VERSION}: upgrade it"
        )


class EmptiedStore(sqlite3.DatabaseError):
    """A store gets its name only once it has its tables, so an empty one has lost them."""

    sqlite_errorcode = sqlite3.SQLITE_CORRUPT


def open_writable(directory: Path) -> Store:
    path = locations.make_private(directory) / FILE
    if not path.exists():
        with ingest_lock(directory, BUSY_SECONDS):
            _create(path)
    if not os.access(path, os.W_OK) or not os.access(directory, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    with _closed_on_error(Store(_connect(path.as_uri()), path)) as store:
        if _version(store, path) < VERSION:
            upgrade(store)
    return store


def open_readonly(directory: Path) -> Store | None:
    """None when there is no store yet. One of an earlier format is upgraded in a copy."""
    path = directory / FILE
    if not path.exists():
        return None
    with _closed_on_error(Store(_connect(f"{path.as_uri()}?mode=ro"), path)) as store:
        if _version(store, path) == VERSION:
            return store
    descriptor, name = tempfile.mkstemp()
    os.close(descriptor)
    with closing(store), _closed_on_error(Store(_connect(Path(name).as_uri()), Path(name))) as copy:
        copy.delete_on_close = True
        store.db.backup(copy.db)
        upgrade(copy)
    return copy


def upgrade(store: Store) -> None:
    # The steps need the parsers, and a store is upgraded once.
    from observer.store import migrations

    migrations.upgrade(store)


def open_throwaway(keyed: bool = True) -> Store:
    """SQLite keeps it in memory, and spills to an unlinked file of its own if it grows large.

    Only one that is `keyed` can be added to.
    """
    db = _connect("")
    db.executescript("PRAGMA page_size = 32768; PRAGMA journal_mode = OFF")
    db.executescript(f"PRAGMA cache_size = -12000; {schema.TABLES}")
    if keyed:
        # Few rows go into these, and to build them afterwards each would read all rows.
        db.executescript(f"{schema.SIGHTING_KEYS}; {INDEXES}")
    return Store(db)


def _connect(uri: str) -> sqlite3.Connection:
    return sqlite3.connect(uri, timeout=BUSY_SECONDS, isolation_level=None, uri=True)


@contextmanager
def _closed_on_error(store: Store) -> Iterator[Store]:
    try:
        yield store
    except BaseException:
        store.close()
        raise


def _version(store: Store, path: Path) -> int:
    version = store.version()
    if version > VERSION:
        raise NewerStore(path, version)
    if version == 0:
        raise EmptiedStore(f"{path} has been emptied")
    return version


def _create(path: Path, batch: Batch | None = None) -> None:
    """The caller holds the ingest lock."""
    if path.exists():
        return
    draft = path.with_name(f"{FILE}.new")
    os.close(os.open(draft, os.O_CREAT | os.O_TRUNC | os.O_RDWR, 0o600))
    with closing(Store(_connect(draft.as_uri()))) as store:
        store.db.executescript(
            "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; BEGIN;"
            f" {schema.TABLES}; {schema.SIGHTING_KEYS}; {';'.join(schema.DURABLE)};"
            f" PRAGMA user_version = {VERSION}; COMMIT"
        )
        Ledger(store, EVERY_SOURCE, THIS_MACHINE).commit(batch or Batch())
    draft.rename(path)


def is_corrupt(error: BaseException) -> bool:
    """Busy, full and read-only are not."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def set_aside(directory: Path) -> None:
    """Keep a corrupt store under another name, and start one that knows what it lacks."""
    path = directory / FILE
    with ingest_lock(directory, BUSY_SECONDS):
        # Another process may have replaced it while we waited.
        with suppress(sqlite3.DatabaseError), closing(Store(_connect(path.as_uri()))) as store:
            if store.version() and store.value("PRAGMA integrity_check(1)") == "ok":
                return
        kept = directory / f"{FILE}.corrupt-{time.time_ns()}"
        with suppress(FileNotFoundError):
            (directory / f"{FILE}-journal").rename(f"{kept}-journal")
        path.rename(kept)
        reason = f"the store was corrupt or emptied, and was set aside as {kept.name}"
        _create(path, Batch(gaps=[Gap(EVERY_SOURCE, kept.name, 0, time.time(), reason)]))
