"""Count once what several exports say of one day.

A count is a stretch of that day's running total: it starts at `earlier`. So two exports of the
same work cover the same stretch, whatever their windows were, and a line keeps only what is new.
"""

from collectors.records import Span
from collectors.spans import joined, subtract
from observer.bundles.lines import Counts, Day, Tally


class Overlap:
    """What has been counted of one machine, agent, profile and day."""

    def __init__(self) -> None:
        self._counted: dict[object, list[Span]] = {}

    def trim(self, line: Day) -> None:
        earlier = line.earlier or Tally()
        line.commands = self._counts("commands", line.commands, earlier.commands)
        line.outside = self._counts("outside", line.outside, earlier.outside)
        line.coverage = self._tables("coverage", line.coverage, earlier.coverage)
        line.hosts = self._tables("hosts", line.hosts, earlier.hosts)
        for denial in line.denials or ():
            denial.count = self._new(denial.key, denial.earlier, denial.count)

    def _tables(
        self, name: str, tables: dict[str, Counts], earlier: dict[str, Counts]
    ) -> dict[str, Counts]:
        return {
            key: self._counts((name, key), counts, earlier.get(key, {}))
            for key, counts in tables.items()
        }

    def _counts(self, table: object, counts: Counts, earlier: Counts) -> Counts:
        return {key: self._new((table, key), earlier.get(key, 0), n) for key, n in counts.items()}

    def _new(self, key: object, earlier: int, count: int) -> int:
        stretch, counted = Span(earlier, earlier + count), self._counted.get(key)
        if counted is None:
            self._counted[key] = [stretch]
            return count
        self._counted[key] = joined([*counted, stretch])
        return int(sum(end - start for start, end in subtract(stretch, counted)))


def trim_all(lines: list[Day]) -> None:
    """The lines are one machine's."""
    if len({line.day for line in lines}) == len(lines):
        return
    by_day: dict[tuple[object, ...], list[Day]] = {}
    for line in lines:
        # Two profiles can differ on whose a kernel's row is.
        is_kernels = not (line.profile or line.commands or line.hosts)
        key = line.day, line.profile, None if is_kernels else line.agent
        by_day.setdefault(key, []).append(line)
    for alike in by_day.values():
        overlap = Overlap()
        for line in alike if len(alike) > 1 else ():
            overlap.trim(line)
