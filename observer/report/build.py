"""Assemble the report."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from observer.agents.interface import Policies
from observer.diagnosis.case import Case, Remedy
from observer.diagnosis.remedies import remedy
from observer.events import reading
from observer.events.knowledge import noise_test
from observer.events.reading import Filters
from observer.ingest.health import SourceStatus
from observer.ingest.request import ANYWHERE, Scope
from observer.ingest.snapshot import Snapshot
from observer.report import status
from observer.report.groups import Group, Grouping
from observer.report.outside import Unsandboxed, unsandboxed
from observer.report.status import Status
from observer.report.suspects import Suspects
from observer.setup import caches
from observer.store.records import RAN
from observer.window import Window

TOO_MANY = "Too many different targets to list: narrow the window, or see `observer events`."


class Denial(Struct, frozen=True):
    """One line of the report. Background rows have no `agent`."""

    group: Group
    remedy: Remedy
    agent: str | None
    case: Case


class Report(Struct):
    """`minutes` counts denials by the minute in which they came."""

    window: Window
    filters: Filters
    status: Status
    scope: Scope = ANYWHERE
    seen: int = 0
    denials: list[Denial] = []
    commands: dict[str, int] = field(default_factory=lambda: dict.fromkeys(RAN, 0))
    suspects: Suspects = field(default_factory=Suspects)
    outside: list[Unsandboxed] = []
    sources: list[SourceStatus] = []
    left_out: Counter[str] = field(default_factory=Counter)
    minutes: Counter[int] = field(default_factory=Counter)
    confined: bool = False
    note: str | None = None

    @property
    def top(self) -> list[str]:
        doers: Counter[tuple[str | None, str | None]] = Counter()
        for denial in self.denials:
            doers.update(denial.group.doers)
        ranked = sorted(doers.items(), key=lambda item: (-item[1], str(item[0])))[:10]
        return [f"{n} {process or '?'} {operation or '?'}" for (process, operation), n in ranked]


def build(snapshot: Snapshot, filters: Filters, policies: Policies) -> Report:
    request, grouping = snapshot.request, Grouping()
    report = Report(request.window, filters, Status("unobservable"), request.scope)
    report.sources, report.confined, report.note = (
        snapshot.statuses,
        snapshot.confined,
        snapshot.note,
    )
    is_noise = noise_test(request.config)
    for event in reading.events(snapshot, filters, report.left_out):
        grouping.add(event)
        if event.call and not is_noise(event):
            report.suspects.settle(event)
        report.seen += event.count
        if event.time:
            report.minutes[int(event.time // 60)] += event.count
    report.denials = sorted(_with_remedies(snapshot, grouping.groups(), policies), key=_urgency)
    if snapshot.has_agent:
        report.suspects.gather(snapshot, filters.process)
        for session, project, sandboxing, count in snapshot.records.command_counts(snapshot.span):
            if sandboxing in RAN and request.scope.includes(session, project):
                report.commands[sandboxing] += count
    if report.commands["unsandboxed"]:
        report.outside = unsandboxed(snapshot)
    shortcomings = report.suspects.shortcomings + snapshot.shortcomings
    report.status = status.decide(snapshot.fault, shortcomings, report.seen, report.commands)
    return report


def _with_remedies(snapshot: Snapshot, groups: list[Group], policies: Policies) -> Iterator[Denial]:
    is_noise = noise_test(snapshot.request.config)
    local = not snapshot.request.files
    is_set_up = local and bool(groups) and caches.is_set_up(policies.agent)
    for group in groups:
        sample = group.sample
        target = sample.target if group.is_remainder else group.target
        case = Case(
            sample,
            target or "",
            policies.agent,
            policies[sample.project],
            noise=is_noise(sample),
            tolerated=group.tolerated,
            local=local,
            is_set_up=is_set_up,
        )
        found = remedy(case)
        if group.is_remainder:
            found = Remedy(TOO_MANY, alarm=found.alarm)
        agent = None if sample.attribution == "background" else policies.agent.name
        yield Denial(group, found, agent, case)


def _urgency(denial: Denial) -> tuple[object, ...]:
    group = denial.group
    background = group.sample.attribution == "background"
    return not denial.remedy.alarm, background, -group.count, -(group.last or 0), group.target or ""
