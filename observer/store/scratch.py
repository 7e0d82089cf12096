"""Sort and count more than fits in memory, in a private temporary database."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing


def in_order(lines: Iterable[tuple[float, str]]) -> Iterator[str]:
    """The texts by their numbers, and those of equal numbers as they came."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (number, text)")
        db.executemany("INSERT INTO lines VALUES (?, ?)", lines)
        yield from (text for (text,) in db.execute("SELECT text FROM lines ORDER BY number, rowid"))


class DistinctCounter:
    """Counts the different values in each of many groups."""

    HELD = 50_000

    def __init__(self) -> None:
        self._held: set[tuple[int, int]] = set()
        self._db = sqlite3.connect("")
        self._db.execute("CREATE TABLE seen (name, value)")

    def add(self, group: int, value: object) -> None:
        self._held.add((group, hash(value)))
        if len(self._held) >= self.HELD:
            self._spill()

    def totals(self) -> dict[int, int]:
        """This ends the counting."""
        self._spill()
        query = "SELECT name, count(*) FROM (SELECT DISTINCT * FROM seen ORDER BY 1, 2) GROUP BY 1"
        with closing(self._db):
            return dict(self._db.execute(query))

    def _spill(self) -> None:
        self._db.executemany("INSERT INTO seen VALUES (?, ?)", self._held)
        self._held.clear()
