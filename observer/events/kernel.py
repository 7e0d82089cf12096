"""Attribute kernel rows, and merge each with the same denial from another route."""

from collections.abc import Callable, Iterable, Iterator

from collectors import shell
from collectors.paths import is_under
from collectors.recent import remember
from collectors.records import Command, Sighting
from observer.events.denials import DenialIndex
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.store.records import TWIN_SECONDS

REMEMBERED = 10_000
Row = tuple[Sighting, tuple[str, ...]]


def once_each(rows: Iterable[Sighting]) -> Iterator[Row]:
    """Each kernel denial with the sources that saw it. Two copies have one time and one key."""
    moment: dict[str, Row] = {}
    time = None
    for sighting in rows:
        if sighting.time != time or len(moment) > REMEMBERED:
            yield from moment.values()
            moment, time = {}, sighting.time
        if copy := moment.get(sighting.key):
            # A rate limit can cut one copy short, and a process can end between two readings.
            best = max(copy[0], sighting, key=_richness)
            moment[sighting.key] = best, tuple(sorted((*copy[1], sighting.source)))
        else:
            moment[sighting.key] = sighting, (sighting.source,)
    yield from moment.values()


def _richness(sighting: Sighting) -> tuple[bool, ...]:
    return tuple(bool(value) for value in (sighting.session, sighting.target, sighting.pid))


class Attributor:
    """Unknown beats wrong: a row gets a command, or a session, only when just one fits."""

    def __init__(
        self, timeline: Timeline, denials: DenialIndex, is_tool: Callable[[str | None], bool]
    ) -> None:
        self.timeline, self.denials, self.is_tool = timeline, denials, is_tool
        self._tagged: dict[tuple[int | None, str | None], Event] = {}

    def event(self, sighting: Sighting, sources: tuple[str, ...]) -> Event:
        event = Event.of(sighting, "background", None)
        event.sources = sources
        if sighting.proof in (None, "foreign") and self._inherit_tag(event):
            return event
        if sighting.proof == "foreign":
            return event
        if sighting.proof:
            event.attribution, event.basis = "session", sighting.proof
        elif self._name_suggests_agent(sighting):
            event.attribution, event.basis = "tooling", "name"
        if sighting.call and (command := self.timeline.call(sighting.call, sighting.time)):
            self._link(event, sighting, [command], named=True)
        elif sighting.time and not sighting.call and (now := self.timeline.running(sighting.time)):
            self._link(event, sighting, now, named=False)
        if sighting.proof == "tag":
            remember(self._tagged, (event.pid, event.process), event, REMEMBERED)
        return event

    def _name_suggests_agent(self, sighting: Sighting) -> bool:
        if sighting.route == "syscall" or not self.is_tool(sighting.process):
            return False
        if sighting.cause != "system-policy" or sighting.time is None:
            return True
        # The user's own tools meet the same refusals, so a command has to name this one.
        return any(_runs(c, sighting.process) for c in self.timeline.running(sighting.time))

    def _inherit_tag(self, event: Event) -> bool:
        """A summary of repeats, or a cut message, can lack the tag that its process had."""
        tagged = self._tagged.get((event.pid, event.process)) if self._tagged else None
        if tagged is None or abs((event.time or 0) - (tagged.time or 0)) > 2 * TWIN_SECONDS:
            return False
        event.attribution, event.basis, event.command = "session", "tag", tagged.command
        event.session, event.project, event.call = tagged.session, tagged.project, tagged.call
        return True

    def _link(self, event: Event, s: Sighting, commands: list[Command], named: bool) -> None:
        if s.session:
            commands = [command for command in commands if command.session == s.session]
        if s.command:
            commands = [command for command in commands if command.text == s.command]
        twins = [twin for command in commands if (twin := self.denials.of(command).twin_of(event))]
        if s.directory and not (named or s.session):
            commands = [c for c in commands if c.project and is_under(s.directory, c.project)]
            if len(twins) > 1 or commands:
                twins = [twin for twin in twins if twin.call in commands]
        if len(twins) == 1 and len(commands) > 1:
            # The error text vouches for one process. Another may be the other command's.
            first = self._absorbed(twins[0]).get(twins[0].key)
            twins = twins if first is None or first.pid == event.pid else []
        if len(twins) == 1:
            self._absorb(event, twins[0])
        elif commands and (s.proof or s.directory):
            if not s.proof:
                event.attribution, event.basis = "tooling", "time and directory"
            if len({command.session for command in commands}) == 1:
                event.session, event.project = commands[0].session, commands[0].project
                if len(commands) > 1:
                    commands = [command for command in commands if _runs(command, event.process)]
                if len(commands) == 1:
                    event.tie(commands[0])

    def _absorbed(self, twin: Event) -> dict[str, Event]:
        assert twin.call is not None
        return self.denials.of(twin.call).absorbed

    def _absorb(self, event: Event, twin: Event) -> None:
        """The kernel gives the count, pid and operation; the transcript, what the kernel lacks."""
        self._absorbed(twin)[twin.key] = event
        assert twin.call is not None
        event.tie(twin.call)
        event.sources = (*twin.sources, *event.sources)
        event.attribution = "session"
        event.basis = event.basis if event.basis in ("tag", "process") else "transcript"
        event.reason = event.reason or twin.reason
        vague = not event.target or event.target.endswith("/") or event.target[0] != "/"
        if vague and twin.target:
            event.target = twin.target


def _runs(command: Command, process: str | None) -> bool:
    return any(part.program == process for part in shell.parse(command.text or "").parts)
