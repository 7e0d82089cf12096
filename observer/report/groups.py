"""Group denials, so that 500 writes under one directory are one line."""

import posixpath
import sys
from collections import Counter
from functools import lru_cache

from msgspec import Struct, field

from collectors.paths import is_protected, is_under
from collectors.recent import remember
from observer.diagnosis.reads import is_tolerated
from observer.events.event import Event
from observer.grants import places
from observer.store.scratch import DistinctCounter

# More paths than this below one directory become one group.
FEW = 3
FEW_IN_SHARED = 10
COMMANDS_KEPT = 5
# Past this many groups, further targets are gathered by their kind and cause.
MAX_GROUPS = 5000
REMEMBERED = 10_000
# A folded group names this many of its targets, and all groups together this many.
PATHS_KEPT, ALL_PATHS_KEPT = 500, 10_000


class Group(Struct):
    """`sample` is its latest event. `targets` is how many different ones it stands for.

    Where that is more than one, `paths` has the first of them.
    It is `tolerated` while each of its events is a read that a command did without.
    """

    sample: Event
    target: str | None
    count: int = 0
    targets: int = 1
    first: float | None = None
    last: float | None = None
    doers: Counter[tuple[str | None, str | None]] = field(default_factory=Counter)
    sessions: dict[str, None] = {}
    commands: dict[str, None] = {}
    projects: dict[str, None] = {}
    machines: set[str] = set()
    sources: set[str] = set()
    paths: dict[str, None] = {}
    is_remainder: bool = False
    tolerated: bool = True

    def add(self, event: Event) -> None:
        self.count += event.count
        self.tolerated = self.tolerated and is_tolerated(event)
        self.doers[event.process, event.operation] += event.count
        self._extend(event, event.time)
        self.sources.update(event.sources)
        if event.session:
            self.sessions[sys.intern(event.session)] = None
        if event.project:
            self.projects[sys.intern(event.project)] = None
        if event.machine:
            self.machines.add(event.machine)
        if event.command:
            self.commands.pop(event.command, None)
            self.commands[event.command] = None
            if len(self.commands) > COMMANDS_KEPT:
                del self.commands[next(iter(self.commands))]

    def absorb(self, other: "Group") -> None:
        self.count += other.count
        self.tolerated = self.tolerated and other.tolerated
        self.doers.update(other.doers)
        self._extend(other.sample, other.first)
        self._extend(other.sample, other.last)
        self.sources |= other.sources
        self.sessions |= other.sessions
        self.projects |= other.projects
        self.machines |= other.machines
        self.commands = dict.fromkeys([*self.commands, *other.commands][-COMMANDS_KEPT:])

    def _extend(self, event: Event, time: float | None) -> None:
        if time is None:
            return
        if self.first is None or time < self.first:
            self.first = time
        if self.last is None or time >= self.last:
            self.last, self.sample = time, event

    @property
    def process(self) -> str | None:
        return next((name for (name, _), _ in self.doers.most_common() if name), None)

    @property
    def operation(self) -> str | None:
        return self.doers.most_common(1)[0][0][1]

    @property
    def command(self) -> str | None:
        return self.sample.command or next(reversed(self.commands), None)


class Family(Struct):
    """The groups under one directory. Once they are more than `few`, they are one `whole`."""

    few: int
    members: dict[object, Group] = {}
    whole: Group | None = None


class Grouping:
    """Takes any number of events, in memory that does not grow with them."""

    def __init__(self) -> None:
        self._families: dict[tuple[object, ...], Family] = {}
        self._recent: dict[tuple[object, ...], Family] = {}
        self._distinct = DistinctCounter()
        self._size = self._paths = 0

    def add(self, event: Event) -> None:
        # With no target, what was tried is all that tells two denials apart.
        name = event.target or (event.operation, event.process)
        key = (name, *_nature(event))
        if (family := self._recent.get(key)) is None:
            family = self._family(event, key)
            self._admit(family, event, name)
            remember(self._recent, key, family, REMEMBERED)
        (family.whole or family.members[name]).add(event)

    def groups(self) -> list[Group]:
        """This ends the grouping."""
        totals, groups = self._distinct.totals(), list[Group]()
        for family in self._families.values():
            if family.whole:
                family.whole.targets = totals[id(family)]
            groups += [family.whole] if family.whole else family.members.values()
        return groups

    def _family(self, event: Event, key: tuple[object, ...]) -> Family:
        path, anchor, sensitive = event.target or "", None, None
        if event.kind.startswith("file") and path.startswith("/"):
            anchor = _anchor(path)
            sensitive = places.is_credential(path), is_protected(path, event.project)
            key = (anchor, sensitive, *key[1:])
        if key not in self._families and self._size >= MAX_GROUPS:
            key = (None, sensitive, event.cause, *_nature(event))
            if key not in self._families:
                whole = Group(event, anchor and path, is_remainder=True)
                self._families[key] = Family(0, whole=whole)
        elif key not in self._families:
            self._families[key] = Family(_few(anchor))
        return self._families[key]

    def _admit(self, family: Family, event: Event, name: object) -> None:
        if family.whole:
            self._widen(family, family.whole, name)
        elif name not in family.members:
            family.members[name] = Group(event, event.target)
            self._size += 1
            if len(family.members) > family.few:
                self._fold(family)

    def _fold(self, family: Family) -> None:
        whole, *rest = family.members.values()
        for member in rest:
            whole.absorb(member)
        for name in family.members:
            self._widen(family, whole, name)
        family.whole, family.members = whole, {}
        self._size -= len(rest)

    def _widen(self, family: Family, whole: Group, name: object) -> None:
        self._distinct.add(id(family), name)
        has_room = len(whole.paths) < PATHS_KEPT and self._paths < ALL_PATHS_KEPT
        if has_room and isinstance(name, str) and name not in whole.paths:
            whole.paths[name] = None
            self._paths += 1
        if whole.target and isinstance(name, str) and not is_under(name, whole.target):
            whole.target = posixpath.commonpath([whole.target, name])


def _few(anchor: str | None) -> int:
    if anchor is None or places.cache_of(anchor):
        return 1
    return FEW_IN_SHARED if places.is_shared(anchor) else FEW


def _nature(event: Event) -> tuple[object, ...]:
    background, by_system = event.attribution == "background", event.cause == "system-policy"
    return event.kind, event.evidence, background, by_system, event.agent


def _anchor(path: str) -> str:
    """The highest directory above a path that is still about one thing."""
    return _anchor_within(path[: path.rstrip("/").rfind("/") + 1])


@lru_cache(maxsize=4096)
def _anchor_within(directory: str) -> str:
    parent = posixpath.dirname(directory)
    return _directory_anchor(parent) or parent


@lru_cache(maxsize=4096)
def _directory_anchor(directory: str) -> str | None:
    if places.is_shared(directory):
        return None
    if (cache := places.cache_of(directory)) and places.portable(directory) == cache:
        return directory
    return _directory_anchor(posixpath.dirname(directory)) or directory
