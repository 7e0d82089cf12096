"""An open store, and the ledger through which one source adds to it."""

import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple

from collectors.records import Batch, Command, Origin, Sighting, Span
from collectors.spans import joined, subtract
from observer import locations
from observer.store.schema import THIS_MACHINE

EVERY_SOURCE = "*"
# An interval that ends this far ahead was recorded before the clock was set back.
CLOCK_TOLERANCE = 2
SIGHTING = ", ".join(Sighting.__struct_fields__)
COMMAND = ", ".join(Command.__struct_fields__)
# A command belongs to the moment of its result, as its denials do.
COMMAND_TIME = "coalesce(end, start)"

# Without an adapter of its own, binding each None costs several failed look-ups.
sqlite3.register_adapter(type(None), {None: None}.get)

# One statement takes this many values, which is much faster than a statement a row.
MAX_VALUES = 990
# Fewer records than this are not worth a statement made for their shape.
MANY = 200
OUTCOME = (
    "end",
    "stage",
    "original",
    "sandboxing",
    "why",
    "session",
    "mode",
    "failed",
    "suspicion",
)
INSERTS = {
    "sightings": (
        f"INSERT INTO sightings (origin, {SIGHTING}) {{}} ON CONFLICT (key, source, origin)"
        " DO UPDATE SET count = excluded.count, last = excluded.last"
        " WHERE verdict = 'allowed' AND excluded.count > count"
    ),
    "commands": (
        f"INSERT INTO commands (origin, {COMMAND}) {{}} ON CONFLICT (call, start, origin)"
        f" DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in OUTCOME)}"
        " WHERE (excluded.stage, excluded.original) > (stage, original)"
    ),
    "captures": (
        "INSERT INTO captures {} ON CONFLICT (anchor, basis, start, origin)"
        " DO UPDATE SET end = max(end, excluded.end)"
    ),
    "gaps": "INSERT OR IGNORE INTO gaps {}",
}


class Store:
    """`path` is None for a throwaway store. Only this package may use `db`."""

    def __init__(self, db: sqlite3.Connection, path: Path | None = None) -> None:
        self.db, self.path = db, path
        self.delete_on_close = False

    def close(self) -> None:
        self.db.close()
        if self.path and self.delete_on_close:
            self.path.unlink(missing_ok=True)

    def value(self, query: str, *values: object) -> Any:
        """The first column of the first row, or None."""
        rows = self.db.execute(query, values).fetchall()
        return rows[0][0] if rows else None

    def version(self) -> int:
        return int(self.value("PRAGMA user_version"))

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        self.db.execute(f"BEGIN {mode}")
        try:
            yield
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def find_origin(self, origin: Origin) -> int | None:
        """A profile is the same under any spelling of its directory."""
        query = "SELECT id, profile FROM origins WHERE machine = ? AND agent = ? ORDER BY id"
        for number, profile in self.db.execute(query, (origin.machine, origin.agent)).fetchall():
            if _real(os.fsdecode(profile)) == _real(origin.profile):
                return int(number)
        return None

    def add_origin(self, origin: Origin) -> int:
        while (number := self.find_origin(origin)) is None:
            # Written with `~`, a profile keeps its history when the home directory moves.
            profile = os.fsencode(locations.abbreviate(origin.profile))
            values = (origin.machine, origin.agent, profile)
            self.db.execute("INSERT OR IGNORE INTO origins VALUES (NULL, ?, ?, ?)", values)
        return number

    def ledger(self, source: str, origin: Origin) -> "Ledger":
        return Ledger(self, source, self.add_origin(origin))

    def milestone(self, name: str, origin: int | None = THIS_MACHINE) -> float | None:
        query = "SELECT time FROM milestones WHERE origin = ? AND name = ?"
        moment: float | None = self.value(query, origin, name)
        return moment

    def set_milestone(self, name: str, moment: float, origin: int = THIS_MACHINE) -> None:
        query = "INSERT OR REPLACE INTO milestones VALUES (?, ?, ?)"
        self.db.execute(query, (origin, name, moment))

    def heartbeat(self) -> bytes | None:
        state: bytes | None = self.value("SELECT state FROM heartbeat")
        return state

    def set_heartbeat(self, state: bytes | None) -> None:
        if state:
            self.db.execute("INSERT OR REPLACE INTO heartbeat VALUES (1, ?)", (state,))
        else:
            self.db.execute("DELETE FROM heartbeat")


def _real(profile: str) -> str:
    return profile and os.path.realpath(os.path.expanduser(profile))


def _columns(records: list[Struct]) -> tuple[str, list[object], list[tuple[object, ...]]]:
    """What to select, the values that all records share, and the columns in which they differ.

    Binding values is most of an insert's cost, and a shared one is bound only once.
    """
    first, *others = zip(*map(astuple, records), strict=True)
    selected, shared, varying = ["column1"], [], [first]
    for column in others:
        if len(records) >= MANY and column == column[:1] * len(column):
            shared.append(column[0])
            selected.append("?")
        else:
            varying.append(column)
            selected.append(f"column{len(varying)}")
    return ", ".join(selected), shared, varying


class Ledger:
    """What the store has of one source in one origin."""

    def __init__(self, store: Store, source: str, origin: int) -> None:
        self._store, self._db = store, store.db
        self._origin, self._place = origin, (origin, source)
        self.durable = store.path is not None

    def commit(self, batch: Batch) -> None:
        """Records and the cursors that pass them go in together, so a crash loses neither."""
        if batch == Batch():
            return
        with self._store.transaction():
            self.add(batch)

    def add(self, batch: Batch) -> None:
        """Write a batch within the caller's transaction."""
        for table, statement in INSERTS.items():
            self._insert(statement, getattr(batch, table))
        self._delete("gaps", "key", batch.healed)
        self._delete("cursors", "name", batch.forgotten)
        self._db.executemany(
            "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?, ?)",
            ((*self._place, *astuple(cursor)) for cursor in batch.cursors),
        )
        if batch.covered:
            spans = joined(self.covered() + batch.covered)
            self._db.execute("DELETE FROM intervals WHERE origin = ? AND source = ?", self._place)
            rows = ((*self._place, *span) for span in spans)
            self._db.executemany("INSERT INTO intervals VALUES (?, ?, ?, ?)", rows)

    def _insert(self, statement: str, records: list[Struct]) -> None:
        if not records:
            return
        selected, shared, varying = _columns(records)
        row, step = f"({','.join('?' * len(varying))})", (MAX_VALUES - len(shared)) // len(varying)

        def query(rows: int) -> str:
            # Without a WHERE, SQLite would take ON CONFLICT for part of a join.
            values = f"(VALUES {','.join([row] * rows)}) WHERE 1"
            return statement.format(f"SELECT {self._origin}, {selected} FROM {values}")

        many, rows = query(step), zip(*varying, strict=True)
        for _ in range(len(records) // step):
            self._db.execute(many, [*shared, *chain.from_iterable(islice(rows, step))])
        self._db.executemany(query(1), ((*shared, *values) for values in rows))

    def _delete(self, table: str, column: str, values: Iterable[str]) -> None:
        query = f"DELETE FROM {table} WHERE origin = ? AND source = ? AND {column} = ?"
        self._db.executemany(query, ((*self._place, value) for value in values))

    def covered(self) -> list[Span]:
        rows = self._db.execute(
            "SELECT start, end FROM intervals WHERE origin = ? AND source = ? AND end <= ?"
            " ORDER BY start",
            (*self._place, time.time() + CLOCK_TOLERANCE),
        )
        return [Span(*row) for row in rows]

    def uncovered(self, window: Span) -> list[Span]:
        return subtract(window, self.covered())

    def stamps(self) -> dict[str, str]:
        query = (
            "SELECT name, stamp FROM cursors INDEXED BY cursor_stamps"
            " WHERE origin = ? AND source = ?"
        )
        return dict(self._db.execute(query, self._place))

    def cursor(self, name: str) -> bytes | None:
        query = "SELECT state FROM cursors WHERE origin = ? AND source = ? AND name = ?"
        state: bytes | None = self._store.value(query, *self._place, name)
        return state
