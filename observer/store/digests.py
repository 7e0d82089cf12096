"""Keep what was worked out for a stretch of the past, until a record changes it.

A digest is entered with no body before its records are copied, and any write that outdates it
deletes it. So a body is saved only if it still holds, and no lock is needed while it is made.
"""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from collectors.records import Origin, Span
from collectors.spans import up_to
from observer import __version__
from observer.store import database
from observer.store.schema import LONGEST_DIGEST
from observer.store.store import COMMAND_TIME, Store

# A digest of another edition is made again.
EDITION = f"{__version__}/2"
HOUR = 3600
LENGTHS = (LONGEST_DIGEST, 25 * HOUR, 5 * HOUR, HOUR)


class Piece(NamedTuple):
    """A part of a window. With no `number`, it is an edge, which is never kept."""

    span: Span
    number: int | None = None
    digest: bytes | None = None


def divide(span: Span, now: float) -> Iterator[Span]:
    """Whole pieces within a span, on a grid that stays put as a window moves.

    None is longer than it is old, so that new records outdate only short ones.
    """
    start, end = (span.start // HOUR + 1) * HOUR, min(span.end, now)
    while start + HOUR < end:
        longer = (n for n in LENGTHS if start % n == 0 and start + n < min(end, now - n))
        length = next(longer, HOUR)
        yield Span(start, start + length)
        start += length


def claim(store: Store, origin: Origin, span: Span) -> list[int]:
    """The numbers of the digests that make up a span. Where the store allows, all have one."""
    number = store.find_origin(origin)
    first = store.value(
        f"SELECT {COMMAND_TIME} FROM commands WHERE +origin = ? AND {COMMAND_TIME} >= ?"
        f" ORDER BY {COMMAND_TIME} LIMIT 1",
        *(number, span.start),
    )
    pieces = divide(Span(first, span.end), time.time()) if first else ()
    keys = [(number, *piece, EDITION) for piece in pieces]
    query = "SELECT id FROM digests WHERE origin = ? AND start = ? AND end = ? AND edition = ?"
    if missing := [key for key in keys if not store.value(query, *key)]:
        with suppress(database.Error), store.transaction():
            store.db.execute("DELETE FROM digests WHERE edition != ?", (EDITION,))
            insert = "INSERT OR IGNORE INTO digests VALUES (NULL, ?, ?, ?, ?, NULL)"
            store.db.executemany(insert, missing)
    return [found for key in keys if (found := store.value(query, *key))]


class Digests:
    """Those in a `copy` of the store at `path`. With neither, a window is one piece."""

    def __init__(self, copy: Store | None = None, path: Path | None = None) -> None:
        self._copy, self._path = copy, path
        self._made: list[Piece] = []

    def pieces(self, agent: str, span: Span) -> Iterator[Piece]:
        """They make up the span, in order, and no moment is in two of them."""
        reached = span.start
        for number, start, end in self._claimed(agent):
            if reached < start:
                yield Piece(up_to(reached, start))
            yield Piece(up_to(start, end), number, self._body(number))
            reached = end
        yield Piece(Span(reached, span.end))

    def keep(self, piece: Piece, body: bytes) -> None:
        if self._copy and piece.number:
            self._copy.db.execute("UPDATE digests SET body = ? WHERE id = ?", (body, piece.number))
            self._made.append(piece)

    def save(self) -> None:
        """Where the store cannot be written, the next question only takes longer."""
        made, self._made = self._made, []
        if not (made and self._path and self._path.exists()):
            return
        # The number alone could be that of another digest, in a store that was made anew.
        update = "UPDATE digests SET body = ? WHERE id = ? AND start = ? AND body IS NULL"
        bodies = ((self._body(piece.number), piece.number, piece.span.start) for piece in made)
        with (
            suppress(*database.TROUBLE),
            closing(database.open_writable(self._path.parent)) as store,
            store.transaction(),
        ):
            store.db.executemany(update, bodies)

    def _claimed(self, agent: str) -> list[tuple[int, float, float]]:
        query = """SELECT d.id, start, end FROM digests d JOIN origins o ON o.id = origin
            WHERE agent = ? ORDER BY start"""
        return self._copy.db.execute(query, (agent,)).fetchall() if self._copy else []

    def _body(self, number: int | None) -> bytes | None:
        assert self._copy is not None
        body: bytes | None = self._copy.value("SELECT body FROM digests WHERE id = ?", number)
        return body
