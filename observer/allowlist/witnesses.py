"""Which machines and files vouch for each host.

A file can claim any machines and any counts, so what it alone says is never enough.
"""

import math
import sys
from collections.abc import Iterable
from operator import attrgetter

from msgspec import Struct

from collectors.endpoints import endpoint, split_endpoint
from observer.allowlist.use import Place, Use
from observer.bundles import room
from observer.bundles.lines import Day, is_endpoint, midnight
from observer.bundles.room import TOO_LARGE, Room
from observer.terminal import printable

# A listed host that only a repository's own settings allowed.
BY_REPOSITORY = "by_repository"
# Each outcome, and the counts of a Use that it adds to.
OUTCOMES = {
    "listed": ("reached",),
    BY_REPOSITORY: ("reached",),
    "unlisted": ("reached", "unlisted"),
    "approved": ("approved",),
    "declared_unseen": ("declared", "declared_unseen"),
    "doubted": ("reached", "doubted"),
    "declared": ("declared",),
    "unresolved": ("unresolved",),
    "refused": ("denied",),
    "deny_listed": ("denied",),
    "inferred": ("denied",),
}
VOUCHING = ("listed", "unlisted", "approved", "declared_unseen")
USING = (*VOUCHING, BY_REPOSITORY)
# Bundles name no session and no project, and two empty sets a host would be most of the memory.
NONE: set[str] = set()


class Earliest(Struct, gc=False):
    """The `first` time in any file, and the `second`: the first in any other than that `file`."""

    first: float = math.inf
    file: str | None = None
    second: float = math.inf

    def note(self, time: float, file: str | None) -> None:
        if file == self.file:
            self.first = min(self.first, time)
        elif time < self.first:
            self.first, self.file, self.second = time, file, self.first
        else:
            self.second = min(self.second, time)

    def without(self, file: str | None) -> float:
        return self.second if file == self.file else self.first


class Seen(Earliest, gc=False):
    """One outcome for one target. `visit` is the number of the last one that had it."""

    count: int = 0
    last: float = 0
    visit: int = 0
    machines: list[str] = []


class Witnesses:
    """It is given all of one machine's lines before the next one's.

    `uses` have no counts until `finish`. `flaws` has what is wrong with each file.
    """

    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Seen]] = {outcome: {} for outcome in OUTCOMES}
        self.uses: dict[str, Use] = {}
        self.flaws: dict[str, str] = {}
        self._room, self._room_for_examples, self._visit = Room(), Room(), 0

    def visit(self, machine: str, file: str, lines: list[Day]) -> None:
        """Take what one file says of one machine."""
        self._visit += 1
        for line in sorted(lines, key=attrgetter("day")):
            if line.by_repository:
                listed = line.hosts.get("listed", {})
                line.hosts[BY_REPOSITORY] = {
                    t: listed.pop(t) for t in line.by_repository if t in listed
                }
            time = midnight(line.day)
            for outcome, counts in line.hosts.items():
                if outcome in self.tables:
                    self._count(self.tables[outcome], counts, machine, file, time)
            if line.examples:
                self._keep(line.examples, file)

    def _count(
        self, table: dict[str, Seen], counts: dict[str, int], machine: str, file: str, time: float
    ) -> None:
        # This runs for each host of each day of each machine, so it calls as little as it can.
        visit, known = self._visit, table.get
        for target, count in counts.items():
            if not count:
                continue
            if (seen := known(target)) is None:
                if self._admit(target, file):
                    table[target] = Seen(time, file, math.inf, count, time, visit, [machine])
                continue
            seen.count += count
            if time > seen.last:
                seen.last = time
            if seen.visit != visit:
                seen.visit = visit
                if time < seen.second:
                    seen.note(time, file)
                if seen.machines[-1] is not machine:
                    seen.machines.append(machine)

    def _admit(self, target: str, file: str) -> bool:
        is_new = target not in self.uses
        if is_new and not is_endpoint(target):
            self.flaws.setdefault(file, "has a host that is no host name")
            return False
        if not self._room.take(file, room.HOST + 3 * len(target) if is_new else 2 * room.ITEM):
            self.flaws.setdefault(file, TOO_LARGE)
            return False
        if is_new:
            self.uses[target] = Use(*split_endpoint(target), sessions=NONE, projects=NONE)
        return True

    def _keep(self, examples: dict[str, str], file: str) -> None:
        """An example decides nothing, so one that has no room is only left out."""
        for target, command in examples.items():
            if (use := self.uses.get(target)) and not use.command:
                text = printable(command)
                if self._room_for_examples.take(file, 4 * sys.getsizeof(text)):
                    use.command = text or None

    def finish(self) -> dict[Place, Use]:
        for outcome, table in self.tables.items():
            for target, seen in table.items():
                _add(self.uses[target], outcome, seen)
        return {(use.host, use.port): use for use in self.uses.values()}

    def of(self, uses: Iterable[Use], outcomes: Iterable[str] = VOUCHING) -> list[Seen]:
        tables = [self.tables[outcome] for outcome in outcomes]
        targets = (endpoint(use.host, use.port) for use in uses)
        return [table[target] for target in targets for table in tables if target in table]


def _add(use: Use, outcome: str, seen: Seen) -> None:
    """The outcomes that show a use come first."""
    for name in OUTCOMES[outcome]:
        setattr(use, name, getattr(use, name) + seen.count)
    if outcome not in ("inferred", "doubted"):
        use.recorded = True
    if use.first is None or seen.first < use.first:
        use.first = seen.first
    if use.last is None or seen.last > use.last:
        use.last = seen.last
    if outcome in USING:
        use.first_used, use.last_used = use.first, use.last
    elif use.first_used is not None:
        return
    elif outcome == "deny_listed":
        use.last_deny_listed = seen.last
    if not use.machines:
        use.machines = seen.machines
    elif use.machines != seen.machines:
        use.machines = list({*use.machines, *seen.machines})


def earliest(found: Iterable[Seen]) -> Earliest:
    whole = Earliest()
    for seen in found:
        whole.note(seen.first, seen.file)
        whole.note(seen.second, None)
    return whole
