"""The denials that the agent recorded for each command, which other records are matched with."""

import posixpath
from collections import defaultdict
from functools import cached_property

from collectors.endpoints import split_endpoint
from collectors.paths import physical
from collectors.recent import remember
from collectors.records import Command, Sighting
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.store.records import Records

REMEMBERED = 2000


class Denials:
    """Those of one command. `absorbed` has the kernel's event that stands for one, by its key."""

    def __init__(self, events: list[Event]) -> None:
        self.by_key = {event.key: event for event in events}
        self.absorbed: dict[str, Event] = {}
        self.hosts = {event.target: event for event in events if event.kind == "network"}

    @property
    def named_refusals(self) -> int:
        return sum(1 for target, event in self.hosts.items() if target and event.by_proxy)

    def twin_of(self, event: Event) -> Event | None:
        """The denial in the transcript that a kernel row is a record of."""
        if not self.by_key:
            return None
        target = event.target and physical(event.target)
        found = self._by_spelling.get((_family(event), target), [])
        if not found and event.kind == "network" and target:
            found = self._by_spelling.get(("network", f":{split_endpoint(target)[1]}"), [])
        if len(found) > 1:
            # Each of the kernel's rows about a directory stands for one of the names in it.
            found = [denial for denial in found if denial.key not in self.absorbed]
        return found[0] if found else None

    @cached_property
    def _by_spelling(self) -> dict[tuple[str, str | None], list[Event]]:
        index = defaultdict(list)
        for denial in self.by_key.values():
            for name in _spellings(denial):
                index[_family(denial), name].append(denial)
        return index


class DenialIndex:
    """Loads a command's denials when they are first needed, and keeps the recent ones."""

    def __init__(self, records: Records, timeline: Timeline) -> None:
        self._records, self._timeline = records, timeline
        self._loaded: dict[Command, Denials] = {}

    def of(self, command: Command) -> Denials:
        denials = self._loaded.get(command)
        if denials is None:
            events = map(self.event, self._records.denials_of(command.call))
            denials = Denials([event for event in events if event.call == command])
        remember(self._loaded, command, denials, REMEMBERED)
        return denials

    def loaded(self, command: Command | None) -> Denials | None:
        return self._loaded.get(command) if command else None

    def event(self, sighting: Sighting) -> Event:
        """Of a row in a transcript."""
        event = Event.of(sighting, "session", "transcript")
        event.project = sighting.directory
        if sighting.call and (command := self._timeline.call(sighting.call, sighting.time)):
            event.tie(command)
        return event


def _family(event: Event) -> str:
    """Error text often does not tell a read from a write."""
    return "file" if event.kind.startswith("file") else event.kind


def _spellings(denial: Event) -> set[str | None]:
    """What the kernel may call a target: it names only the directory, or only the address."""
    target = denial.target and physical(denial.target)
    if denial.cause == "no-dns":
        return {":53"}
    if not target:
        return {None}
    if denial.kind != "network":
        return {target, posixpath.dirname(target).rstrip("/") + "/", posixpath.basename(target)}
    if denial.cause in ("no-route", "local-service") and denial.evidence == "inferred":
        return {target, f":{split_endpoint(target)[1]}"}
    return {target}
