"""Assemble the report."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct, field

from observer.agents import registry
from observer.agents.interface import Policies
from observer.diagnosis.case import Case, Remedy
from observer.events import reading
from observer.events.knowledge import noise_test
from observer.events.reading import Filters
from observer.ingest.health import SourceStatus
from observer.ingest.request import ANYWHERE, Request, Scope
from observer.ingest.snapshot import Snapshot
from observer.report import status
from observer.report.groups import Group, Grouping
from observer.report.outside import Unsandboxed, unsandboxed
from observer.report.status import Status
from observer.report.suspects import Suspects
from observer.store.records import RAN
from observer.window import Window

if TYPE_CHECKING:
    from observer.allowlist.members import Machine as Machine

ALARM = "alarm"
TOO_MANY = "Too many different targets to list: narrow the window, or see `observer events`."


class Denial(Struct, frozen=True):
    """One line of the report. Background rows have no `agent`."""

    group: Group
    remedy: Remedy
    agent: str | None
    case: Case

    def is_of(self, kinds: Collection[str]) -> bool:
        return self.group.sample.kind in kinds or (self.remedy.alarm and ALARM in kinds)


class Report(Struct):
    """`minutes` counts denials by the minute in which they came.

    `agents` has the counts of `commands` for each agent that was read.
    """

    window: Window
    filters: Filters
    status: Status
    scope: Scope = ANYWHERE
    seen: int = 0
    denials: list[Denial] = []
    commands: dict[str, int] = field(default_factory=lambda: dict.fromkeys(RAN, 0))
    agents: dict[str, dict[str, int]] = {}
    machines: list["Machine"] = []
    suspects: Suspects = field(default_factory=Suspects)
    outside: list[Unsandboxed] = []
    sources: list[SourceStatus] = []
    left_out: Counter[str] = field(default_factory=Counter)
    minutes: Counter[int] = field(default_factory=Counter)
    confined: bool = False
    note: str | None = None
    shortcomings: list[str] = []

    def exit_code(self, failing: Collection[str] = ()) -> int:
        """With some `failing` kinds, other denials are no failure. What was not seen still is."""
        name = self.status.name
        if name == "violations" and failing and not any(d.is_of(failing) for d in self.denials):
            name = "ok" if self.status.complete else "unobservable"
        return status.EXIT[name]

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
    report.denials = sorted(with_remedies(request, grouping.groups(), policies), key=urgency)
    report.suspects.gather(snapshot, filters.process)
    report.agents = {name: command_counts(snapshot.of(name)) for name in snapshot.agents}
    report.commands = {way: sum(counts[way] for counts in report.agents.values()) for way in RAN}
    if report.commands["unsandboxed"]:
        report.outside = unsandboxed(snapshot)
    shortcomings = report.suspects.shortcomings + snapshot.shortcomings
    shortcomings += status.unvouched(report.agents)
    report.shortcomings = shortcomings
    report.status = status.decide(snapshot.fault, shortcomings, report.seen, report.commands)
    return report


def command_counts(snapshot: Snapshot) -> dict[str, int]:
    counts = dict.fromkeys(RAN, 0)
    for session, project, sandboxing, count in snapshot.records.command_counts(snapshot.span):
        if sandboxing in RAN and snapshot.request.scope.includes(session, project):
            counts[sandboxing] += count
    return counts


def with_remedies(request: Request, groups: list[Group], usual: Policies) -> Iterator[Denial]:
    """Each under its own agent's policy. The `usual` one is also for a row that is no agent's."""
    if not groups:
        return
    from observer.diagnosis.remedies import remedy
    from observer.setup import caches

    is_noise = noise_test(request.config)
    local = not request.files
    is_set_up = cache(lambda name: local and caches.is_set_up(registry.get(name)))
    policies_of = cache(lambda name: Policies(registry.get(name)))
    for group in groups:
        sample = group.sample
        is_others = sample.agent in registry.PACKAGES and sample.agent != usual.agent.name
        policies = policies_of(sample.agent) if is_others else usual
        target = sample.target if group.is_remainder else group.target
        case = Case(
            sample,
            target or "",
            policies.agent,
            policies[sample.project],
            noise=is_noise(sample),
            tolerated=group.tolerated,
            local=local,
            is_set_up=is_set_up(policies.agent.name),
        )
        found = remedy(case)
        if group.is_remainder:
            found = Remedy(TOO_MANY, alarm=found.alarm)
        yield Denial(group, found, sample.agent, case)


def urgency(denial: Denial) -> tuple[object, ...]:
    group = denial.group
    background = group.sample.attribution == "background"
    return not denial.remedy.alarm, background, -group.count, -(group.last or 0), group.target or ""
