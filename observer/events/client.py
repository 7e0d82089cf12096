"""Merge what the agent recorded twice: in a transcript, and as a verdict of its proxy."""

from collectors import shell
from collectors.endpoints import split_endpoint
from collectors.recent import remember
from collectors.records import SAMPLED_KEY, Command, Sighting
from observer.events.denials import DenialIndex
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.store.records import Records

REMEMBERED = 50_000


class ClientEvents:
    def __init__(self, records: Records, timeline: Timeline, denials: DenialIndex) -> None:
        self._records, self._timeline, self._denials = records, timeline, denials
        self._refused: dict[tuple[str | None, str | None, str | None], None] = {}

    def from_transcript(self, sighting: Sighting) -> Event | None:
        """Ask only once every other record of it has been seen. None when one stands for it."""
        event = self._denials.event(sighting)
        is_notice = event.by_proxy and event.target is None
        if is_notice and event.call:
            # "The sandbox blocked N sites" also counts those that we know by name.
            event.count -= self._denials.of(event.call).named_refusals
            return event if event.count > 0 else None
        if denials := self._denials.loaded(event.call):
            return None if event.key in denials.absorbed else denials.by_key.get(event.key, event)
        return event

    def from_proxy(self, sighting: Sighting) -> Event | None:
        """None when another log has it, or a refusal of its host is on record for the command."""
        is_sampled = sighting.verdict == "allowed" and sighting.key.startswith(SAMPLED_KEY)
        if is_sampled and self._records.has_verdicts(sighting.session, sighting.time or 0):
            return None
        event = Event.of(sighting, "session", "proxy")
        refusals = (
            self._denials.of(c).hosts.get(event.target) for c in self._place(event, sighting)
        )
        twin = next(filter(None, refusals), None)
        if event.verdict == "denied":
            twin = twin or self._without_port(event)
        if twin and event.verdict == "denied":
            twin.evidence = "recorded" if event.evidence == "recorded" else twin.evidence
            return None
        place = (sighting.session, sighting.call, sighting.target)
        if (twin and twin.evidence == "recorded") or (not event.call and place in self._refused):
            return None
        if event.verdict == "denied":
            remember(self._refused, place, None, REMEMBERED)
            event.process = shell.program_for(event.command, _host(event))
            if event.call:
                self._denials.of(event.call).hosts[event.target] = event
        return event

    def _without_port(self, event: Event) -> Event | None:
        """The same refusal, where the transcript names only the host. It gains the port."""
        host, time = _host(event), event.time
        if not host or time is None:
            return None
        refusal = self._records.refusal_after(host, event.session, time)
        command = refusal and self._denials.event(refusal).call
        if not command or command.start > time:
            return None
        hosts = self._denials.of(command).hosts
        if twin := hosts.pop(host, None):
            twin.target, hosts[event.target] = event.target, twin
        return hosts.get(event.target)

    def _place(self, event: Event, sighting: Sighting) -> list[Command]:
        """Tie a verdict to its command if only one fits, and give all that it can be from.

        The proxy does not say whose connection it is: `call` is only the latest one to start.
        """
        if sighting.time is None:
            refusal = self._records.transcript_refusal(event.target)
            command = refusal and self._denials.event(refusal).call
            return [command] if command else []
        running = self._timeline.running(sighting.time)
        if sighting.call and (latest := self._timeline.call(sighting.call, sighting.time)):
            event.session, event.project = latest.session, latest.project
        candidates = [command for command in running if command.session == event.session]
        if candidates:
            event.project = candidates[0].project
        likely = self._likely(event, candidates) if len(candidates) > 1 else candidates
        if len(likely) == 1:
            event.tie(likely[0])
        return candidates

    def _likely(self, event: Event, candidates: list[Command]) -> list[Command]:
        host = _host(event) or ""
        naming = [command for command in candidates if host in (command.text or "").lower()]
        if naming or event.verdict != "denied":
            return naming
        return [command for command in candidates if None in self._denials.of(command).hosts]


def _host(event: Event) -> str | None:
    return event.target and split_endpoint(event.target)[0]
