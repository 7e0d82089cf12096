"""Merge what the client recorded twice: in a transcript, and as a verdict of its proxy."""

from collections import defaultdict
from collections.abc import Iterable

from collectors import shell
from collectors.endpoints import split_endpoint
from collectors.records import Command, Sighting
from observer.events.event import Event
from observer.events.timeline import Timeline


class ClientEvents:
    def __init__(self, sightings: Iterable[Sighting], timeline: Timeline) -> None:
        self.timeline = timeline
        self.events: list[Event] = []
        self.denied: dict[Command | None, list[Event]] = defaultdict(list)
        verdicts = []
        for sighting in sightings:
            if sighting.route == "proxy":
                verdicts.append(sighting)
            else:
                self._keep(self._from_transcript(sighting))
        self._merge_verdicts(verdicts)
        self._discount_named_hosts()

    def _keep(self, event: Event) -> None:
        self.events.append(event)
        if event.verdict == "denied" and event.call:
            self.denied[event.call].append(event)

    def _from_transcript(self, sighting: Sighting) -> Event:
        event = Event.of(sighting, "session", "transcript")
        event.project = sighting.directory
        if sighting.call and (command := self.timeline.call(sighting.call, sighting.time)):
            event.tie(command)
        return event

    def _merge_verdicts(self, verdicts: list[Sighting]) -> None:
        loose: set[tuple[str | None, str | None, str | None]] = set()
        # Refusals go first, because a final one overrides the `User allowed` before it.
        for sighting in sorted(verdicts, key=lambda sighting: sighting.verdict != "denied"):
            event, candidates = self._from_proxy(sighting)
            twin = next(filter(None, (self._refusal(c, event.target) for c in candidates)), None)
            place = (sighting.session, sighting.call, sighting.target)
            if twin and twin.evidence == "inferred" and event.verdict == "denied":
                twin.evidence = "recorded"
            if (twin and twin.evidence == "recorded") or (not event.call and place in loose):
                continue
            if event.verdict == "denied":
                loose.add(place)
                event.process = shell.program_for(event.command, _host(event))
            self._keep(event)

    def _from_proxy(self, sighting: Sighting) -> tuple[Event, list[Command]]:
        """The proxy does not say whose connection it is: `call` is only the latest one to start."""
        event = Event.of(sighting, "session", "proxy")
        if sighting.time is None:
            return event, [call for call in self.denied if call]
        candidates = self.timeline.running(sighting.time)
        if sighting.call and (latest := self.timeline.call(sighting.call, sighting.time)):
            event.session, event.project = latest.session, latest.project
        candidates = [command for command in candidates if command.session == event.session]
        if candidates:
            event.project = candidates[0].project
        if len(candidates) > 1:
            host = _host(event) or ""
            naming = [command for command in candidates if host in (command.text or "").lower()]
            unnamed = [command for command in candidates if self._refusal(command, None)]
            likely = naming or (unnamed if event.verdict == "denied" else [])
            if len(likely) == 1:
                event.tie(likely[0])
        elif candidates:
            event.tie(candidates[0])
        return event, candidates

    def _refusal(self, command: Command, target: str | None) -> Event | None:
        events = self.denied.get(command, ())
        return next((e for e in events if e.kind == "network" and e.target == target), None)

    def _discount_named_hosts(self) -> None:
        """A notice that "the sandbox blocked N sites" also counts those that we know by name."""
        for events in self.denied.values():
            refused = [event for event in events if event.operation == "network-outbound"]
            named = sum(1 for event in refused if event.target)
            for event in refused:
                if event.target is None:
                    event.count -= named
        self.events = [event for event in self.events if event.count > 0]


def _host(event: Event) -> str | None:
    return event.target and split_endpoint(event.target)[0]
