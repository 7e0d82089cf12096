"""Commit batches to the store, and answer what it has covered."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain

from msgspec import Struct
from msgspec.structs import astuple

from collectors.records import Batch, Command, Sighting, Span

EVERY_SOURCE = "*"
# An interval that ends this far ahead was recorded before the clock was set back.
CLOCK_TOLERANCE = 2
SIGHTING = ", ".join(Sighting.__struct_fields__)
COMMAND = ", ".join(Command.__struct_fields__)

# Without an adapter of its own, binding each None costs several failed look-ups.
sqlite3.register_adapter(type(None), {None: None}.get)


# One statement takes this many values, which is much faster than a statement a row.
MAX_VALUES = 990
INSERTS = {
    "sightings": f"INSERT OR IGNORE INTO sightings ({SIGHTING}) VALUES {{}}",
    "commands": (
        f"INSERT INTO commands ({COMMAND}) VALUES {{}} ON CONFLICT (call, start)"
        " DO UPDATE SET (end, rank, sandboxing, why, session, mode) = (excluded.end, excluded.rank,"
        " excluded.sandboxing, excluded.why, excluded.session, excluded.mode)"
        " WHERE excluded.rank > rank"
    ),
    "captures": (
        "INSERT INTO captures VALUES {} ON CONFLICT (anchor, basis, start)"
        " DO UPDATE SET end = max(end, excluded.end)"
    ),
    "gaps": "INSERT OR IGNORE INTO gaps VALUES {}",
}


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db

    def close(self) -> None:
        self.db.close()

    def version(self) -> int:
        return int(self.db.execute("PRAGMA user_version").fetchone()[0])

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        self.db.execute(f"BEGIN {mode}")
        try:
            yield
            self.db.execute("COMMIT")
        finally:
            if self.db.in_transaction:
                self.db.execute("ROLLBACK")

    def commit(self, source: str, batch: Batch) -> None:
        """Records and the cursors that pass them go in together, so a crash loses neither."""
        if not (len(batch) or batch.gaps or batch.healed or batch.covered):
            return
        with self.transaction():
            for table, statement in INSERTS.items():
                self._insert(statement, getattr(batch, table))
            self.db.executemany("DELETE FROM gaps WHERE source = ? AND key = ?", batch.healed)
            self.db.executemany(
                "INSERT OR REPLACE INTO cursors VALUES (?, ?, ?, ?)",
                ((source, *astuple(cursor)) for cursor in batch.cursors),
            )
            if batch.covered:
                self._cover(source, batch.covered)

    def _insert(self, statement: str, records: list[Struct]) -> None:
        if not records:
            return
        width = len(records[0].__struct_fields__)
        row, step = f"({','.join('?' * width)})", MAX_VALUES // width
        whole = len(records) - len(records) % step
        many = statement.format(",".join([row] * step))
        for start in range(0, whole, step):
            self.db.execute(
                many, list(chain.from_iterable(map(astuple, records[start : start + step])))
            )
        self.db.executemany(statement.format(row), map(astuple, records[whole:]))

    def _cover(self, source: str, spans: list[Span]) -> None:
        merged: list[Span] = []
        for start, end in sorted(self.covered(source) + spans):
            if merged and start <= merged[-1].end:
                merged[-1] = Span(merged[-1].start, max(end, merged[-1].end))
            else:
                merged.append(Span(start, end))
        self.db.execute("DELETE FROM intervals WHERE source = ?", (source,))
        self.db.executemany(
            "INSERT INTO intervals VALUES (?, ?, ?)", ((source, *s) for s in merged)
        )

    def covered(self, source: str) -> list[Span]:
        rows = self.db.execute(
            "SELECT start, end FROM intervals WHERE source = ? AND end <= ? ORDER BY start",
            (source, time.time() + CLOCK_TOLERANCE),
        )
        return [Span(*row) for row in rows]

    def uncovered(self, source: str, window: Span) -> list[Span]:
        return subtract(window, self.covered(source))

    def stamps(self, source: str) -> dict[str, str]:
        query = "SELECT name, stamp FROM cursors INDEXED BY cursor_stamps WHERE source = ?"
        return dict(self.db.execute(query, (source,)))

    def cursor(self, source: str, name: str) -> bytes | None:
        query = "SELECT state FROM cursors WHERE source = ? AND name = ?"
        row = self.db.execute(query, (source, name)).fetchone()
        return row[0] if row else None

    def milestone(self, name: str) -> float | None:
        row = self.db.execute("SELECT time FROM milestones WHERE name = ?", (name,)).fetchone()
        return row[0] if row else None

    def set_milestone(self, name: str, moment: float) -> None:
        self.db.execute("INSERT OR REPLACE INTO milestones VALUES (?, ?)", (name, moment))


def subtract(whole: Span, parts: list[Span]) -> list[Span]:
    """What is left of a span without the parts, which are in order."""
    left, reached = [], whole.start
    for start, end in parts:
        if start > reached and reached < whole.end:
            left.append(Span(reached, min(start, whole.end)))
        reached = max(reached, end)
    return [*left, Span(reached, whole.end)] if reached < whole.end else left
