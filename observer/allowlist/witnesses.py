"""Which machines and files vouch for each host.

A file can claim any machines and any counts, so what it alone says is never enough.
"""

import math
from collections.abc import Iterable

from msgspec import Struct

from collectors.endpoints import endpoint, split_endpoint
from observer.allowlist.use import Place, Use
from observer.bundles.lines import Day, is_endpoint, midnight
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
    """One outcome for one target."""

    count: int = 0
    last: float = 0
    machine: str | None = None
    machines: list[str] = []


class Witnesses:
    """It is given all of one machine's lines before the next one's."""

    def __init__(self) -> None:
        self.tables: dict[str, dict[str, Seen]] = {outcome: {} for outcome in OUTCOMES}
        self.forged: set[str] = set()
        self._examples: dict[str, str] = {}

    def add(self, machine: str, file: str, line: Day) -> None:
        time = midnight(line.day)
        if line.by_repository:
            listed = line.hosts.get("listed", {})
            line.hosts[BY_REPOSITORY] = {
                t: listed.pop(t) for t in line.by_repository if t in listed
            }
        for outcome, counts in line.hosts.items():
            if outcome in self.tables:
                self._count(self.tables[outcome], counts, machine, file, time)
        if line.examples:
            self._examples.update(line.examples)

    def _count(
        self, table: dict[str, Seen], counts: dict[str, int], machine: str, file: str, time: float
    ) -> None:
        # This runs for each host of each day of each machine, so it calls as little as it can.
        for target, count in counts.items():
            if not count:
                continue
            if (seen := table.get(target)) is None:
                if not is_endpoint(target):
                    self.forged.add(file)
                    continue
                seen = table[target] = Seen(time, file)
            seen.count += count
            if time > seen.last:
                seen.last = time
            if time < seen.second and (file is not seen.file or time < seen.first):
                seen.note(time, file)
            if seen.machine is not machine:
                seen.machine = machine
                seen.machines.append(machine)

    def uses(self) -> dict[Place, Use]:
        uses: dict[Place, Use] = {}
        for outcome, table in self.tables.items():
            for target, seen in table.items():
                if (use := uses.get(place := split_endpoint(target))) is None:
                    use = uses[place] = Use(*place, sessions=NONE, projects=NONE)
                    use.command = printable(self._examples.get(target, "")) or None
                _add(use, outcome, seen)
        return uses

    def of(self, uses: Iterable[Use], outcomes: Iterable[str] = VOUCHING) -> list[Seen]:
        tables = [self.tables[outcome] for outcome in outcomes]
        targets = (endpoint(use.host, use.port) for use in uses)
        return [table[target] for target in targets for table in tables if target in table]


def _add(use: Use, outcome: str, seen: Seen) -> None:
    """The outcomes that show a use come first."""
    for name in OUTCOMES[outcome]:
        setattr(use, name, getattr(use, name) + seen.count)
    use.recorded = use.recorded or outcome != "inferred"
    use.first, use.last = min(use.first or seen.first, seen.first), max(use.last or 0, seen.last)
    if outcome in USING:
        use.first_used, use.last_used = use.first, use.last or 0
    elif use.first_used:
        return
    elif outcome == "deny_listed":
        use.last_deny_listed = seen.last
    use.machines = sorted({*use.machines, *seen.machines}) if use.machines else seen.machines


def earliest(found: Iterable[Seen]) -> Earliest:
    whole = Earliest()
    for seen in found:
        whole.note(seen.first, seen.file)
        whole.note(seen.second, None)
    return whole
