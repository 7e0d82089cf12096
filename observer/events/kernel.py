"""Attribute kernel rows, and merge each with the same denial from another route."""

import heapq
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from collectors import shell
from collectors.endpoints import split_endpoint
from collectors.paths import is_under, physical
from collectors.records import Command, Sighting, Span
from collectors.seatbelt.message import SYSTEM_POLICY
from observer.events.client import ClientEvents
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.store import queries
from observer.store.store import Store

# How far from a kernel row sandboxd's report of it, or the summary of its repeats, can be.
TWIN_SECONDS = 30
Condition = tuple[str, Sequence[object]]


def kernel_rows(
    store: Store, sources: Sequence[str], span: Span, condition: Condition
) -> Iterator[tuple[Sighting, tuple[str, ...]]]:
    """Each kernel denial once, with the sources that saw it."""
    if "unified-log" in sources:
        yield from _seatbelt_rows(store, span, condition)
    streams = [
        queries.sightings(store, source, span, *condition)
        for source in ("auditd", "journald")
        if source in sources
    ]
    moment: dict[str, tuple[Sighting, tuple[str, ...]]] = {}
    time = None
    for sighting in heapq.merge(*streams, key=lambda sighting: sighting.time or 0):
        if sighting.time != time:
            yield from moment.values()
            moment, time = {}, sighting.time
        if other := moment.get(sighting.key):
            # A rate limit can cut one copy short, and a process can end between two readings.
            best = max(other[0], sighting, key=_richness)
            moment[sighting.key] = best, ("auditd", "journald")
        else:
            moment[sighting.key] = sighting, (sighting.source,)
    yield from moment.values()


def _richness(sighting: Sighting) -> tuple[bool, ...]:
    return tuple(bool(value) for value in (sighting.session, sighting.target, sighting.pid))


def _seatbelt_rows(
    store: Store, span: Span, condition: Condition
) -> Iterator[tuple[Sighting, tuple[str, ...]]]:
    sources = ("unified-log",)
    reports = []
    for sighting in queries.sightings(store, "unified-log", span, *condition):
        if sighting.route == "sandboxd":
            reports.append(sighting)
        else:
            yield sighting, sources
    yield from ((report, sources) for report in reports if not _has_kernel_twin(store, report))


def _has_kernel_twin(store: Store, report: Sighting) -> bool:
    near = Span((report.time or 0) - TWIN_SECONDS, (report.time or 0) + TWIN_SECONDS)
    same = "route = 'kernel' AND pid = ? AND operation = ? AND target IS ?"
    values = (report.pid, report.operation, report.target)
    return any(True for _ in queries.sightings(store, "unified-log", near, same, values))


class Attributor:
    """Unknown beats wrong: a row gets a command, or a session, only when just one fits."""

    def __init__(
        self, timeline: Timeline, client: ClientEvents, is_tool: Callable[[str | None], bool]
    ) -> None:
        self.timeline, self.client, self.is_tool = timeline, client, is_tool
        self.absorbed: dict[str, Event] = {}
        self._tagged: dict[tuple[int | None, str | None], Event] = {}
        self._by_target: dict[Command, dict[tuple[str, str | None], list[Event]]] = {}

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
            self._tagged[event.pid, event.process] = event
        return event

    def _name_suggests_agent(self, sighting: Sighting) -> bool:
        if sighting.route == "syscall" or not self.is_tool(sighting.process):
            return False
        if sighting.reason != SYSTEM_POLICY or sighting.time is None:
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
        twins = [twin for command in commands if (twin := self._twin(event, command))]
        if s.directory and not (named or s.session):
            commands = [c for c in commands if c.project and is_under(s.directory, c.project)]
            if len(twins) > 1 or commands:
                twins = [twin for twin in twins if twin.call in commands]
        if len(twins) == 1 and len(commands) > 1:
            # The error text vouches for one process. Another may be the other command's.
            first = self.absorbed.get(twins[0].key)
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

    def _twin(self, event: Event, command: Command) -> Event | None:
        """The denial in the command's transcript that this row is a record of."""
        if command not in self.client.denied:
            return None
        if command not in self._by_target:
            self._by_target[command] = defaultdict(list)
            for denial in self.client.denied[command]:
                for name in _spellings(denial):
                    self._by_target[command][_family(denial), name].append(denial)
        index = self._by_target[command]
        target = event.target and physical(event.target)
        found = index.get((_family(event), target), [])
        if not found and event.kind == "network" and target:
            found = index.get(("network", f":{split_endpoint(target)[1]}"), [])
        if len(found) > 1:
            # Each of the kernel's rows about a directory stands for one of the names in it.
            found = [denial for denial in found if denial.key not in self.absorbed][:1]
        return found[0] if found else None

    def _absorb(self, event: Event, twin: Event) -> None:
        """The kernel gives the count, pid and operation; the transcript, what the kernel lacks."""
        self.absorbed[twin.key] = event
        assert twin.call is not None
        event.tie(twin.call)
        event.sources = ("claude", *event.sources)
        event.attribution = "session"
        event.basis = event.basis if event.basis in ("tag", "process") else "transcript"
        event.reason = event.reason or twin.reason
        vague = not event.target or event.target.endswith("/") or event.target[0] != "/"
        if vague and twin.target:
            event.target = twin.target


def _runs(command: Command, process: str | None) -> bool:
    return any(part.program == process for part in shell.parse(command.text or "").parts)


def _family(event: Event) -> str:
    """Error text often does not tell a read from a write."""
    return "file" if event.kind.startswith("file") else event.kind


def _spellings(denial: Event) -> set[str | None]:
    """What the kernel may call a target: it names only the directory, or only the address."""
    target = denial.target and physical(denial.target)
    if denial.kind == "network":
        if denial.operation == "resolve":
            return {":53"}
        direct = denial.evidence == "inferred" and denial.operation == "connect" and target
        return {target, f":{split_endpoint(target)[1]}"} if target and direct else {target}
    if not target:
        return {None}
    return {target, posixpath.dirname(target).rstrip("/") + "/", posixpath.basename(target)}
