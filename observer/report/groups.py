"""Group denials, so that 500 writes under one directory are one line."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct, field

from collectors.paths import is_protected
from observer.events.event import Event
from observer.policy import places

# More paths than this below one directory become one group.
FEW = 3
FEW_IN_SHARED = 10
COMMANDS_KEPT = 5


class Group(Struct):
    """`sample` is its latest event. `targets` is how many different ones it stands for."""

    sample: Event
    target: str | None
    count: int = 0
    targets: int = 1
    first: float | None = None
    last: float | None = None
    doers: Counter[tuple[str | None, str | None]] = field(default_factory=Counter)
    sessions: dict[str, None] = {}
    commands: dict[str, None] = {}
    sources: set[str] = set()

    def add(self, event: Event) -> None:
        self.count += event.count
        self.doers[event.process, event.operation] += event.count
        self._extend(event, event.time)
        self.sources.update(event.sources)
        if event.session:
            self.sessions[event.session] = None
        if event.command:
            self.commands.pop(event.command, None)
            self.commands[event.command] = None
            if len(self.commands) > COMMANDS_KEPT:
                del self.commands[next(iter(self.commands))]

    def absorb(self, other: "Group") -> None:
        self.count += other.count
        self.targets += other.targets
        self.doers.update(other.doers)
        self._extend(other.sample, other.first)
        self._extend(other.sample, other.last)
        self.sources |= other.sources
        self.sessions |= other.sessions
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


def group(events: Iterable[Event]) -> list[Group]:
    exact: dict[tuple[object, ...], Group] = {}
    for event in events:
        # With no target, what was tried is all that tells two denials apart.
        key = (event.target or (event.operation, event.process), *_nature(event))
        if (found := exact.get(key)) is None:
            found = exact[key] = Group(event, event.target)
        found.add(event)

    families: dict[tuple[object, ...], list[Group]] = defaultdict(list)
    for key, found in exact.items():
        path = found.target or ""
        if found.sample.kind.startswith("file") and path.startswith("/"):
            sensitive = places.is_credential(path), is_protected(path, found.sample.project)
            key = (_anchor(path), sensitive, *key[1:])
        families[key].append(found)
    return [merged for key, family in families.items() for merged in _fold(str(key[0]), family)]


def _nature(event: Event) -> tuple[object, ...]:
    background, by_system = event.attribution == "background", event.reason == "System Policy"
    return event.kind, event.evidence, background, by_system


def _anchor(path: str) -> str:
    """The highest directory above a path that is still about one thing."""
    parent = posixpath.dirname(path.rstrip("/"))
    return _directory_anchor(parent) or parent


@lru_cache(maxsize=4096)
def _directory_anchor(directory: str) -> str | None:
    if places.is_shared(directory):
        return None
    if (cache := places.cache_of(directory)) and places.portable(directory) == cache:
        return directory
    return _directory_anchor(posixpath.dirname(directory)) or directory


def _fold(anchor: str, family: list[Group]) -> list[Group]:
    if len(family) == 1:
        return family
    few = 1 if places.cache_of(anchor) else FEW_IN_SHARED if places.is_shared(anchor) else FEW
    if len(family) <= few:
        return family
    whole, *rest = family
    whole.target = posixpath.commonpath([member.target or anchor for member in family])
    for member in rest:
        whole.absorb(member)
    return [whole]
