"""Assemble the report."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING

from msgspec import Struct, field

from observer.events import reading
from observer.events.event import Event
from observer.events.knowledge import noise_test
from observer.events.reading import Filters
from observer.look import Look
from observer.report import status
from observer.report.outside import Outing, outings
from observer.report.status import Status
from observer.sources import SourceStatus
from observer.store import queries
from observer.window import Window

if TYPE_CHECKING:
    from observer.report.groups import Group
    from observer.report.remedies import Remedy


class Finding(Struct, frozen=True):
    group: "Group"
    remedy: "Remedy"


class Report(Struct):
    """`minutes` counts denials by the minute in which they came."""

    window: Window
    filters: Filters
    status: Status
    seen: int = 0
    findings: list[Finding] = []
    commands: dict[str, int] = field(default_factory=lambda: dict.fromkeys(queries.RAN, 0))
    outside: list[Outing] = []
    sources: list[SourceStatus] = []
    left_out: Counter[str] = field(default_factory=Counter)
    minutes: Counter[int] = field(default_factory=Counter)
    confined: bool = False
    note: str | None = None

    @property
    def top(self) -> list[str]:
        doers: Counter[tuple[str | None, str | None]] = Counter()
        for finding in self.findings:
            doers.update(finding.group.doers)
        ranked = sorted(doers.items(), key=lambda item: (-item[1], str(item[0])))[:10]
        return [f"{n} {process or '?'} {operation or '?'}" for (process, operation), n in ranked]


def build(look: Look, filters: Filters) -> Report:
    window = look.request.window
    report = Report(window, filters, Status("unobservable"), sources=look.statuses)
    events = _tallied(reading.events(look, filters, report.left_out), report.minutes)
    if first := next(events, None):
        report.findings = _findings(look, chain([first], events))
    report.seen = sum(finding.group.count for finding in report.findings)
    if "claude" in look.source_names:
        report.commands = queries.command_counts(look.store, window.span, filters.scope)
    if report.commands["unsandboxed"]:
        report.outside = outings(look.store, window.span, filters.scope)
    report.status = status.decide(look.fault, look.shortcomings, report.seen, report.commands)
    report.confined, report.note = look.confined, look.note
    return report


def _tallied(events: Iterable[Event], minutes: Counter[int]) -> Iterator[Event]:
    for event in events:
        if event.time:
            minutes[int(event.time // 60)] += event.count
        yield event


def _findings(look: Look, events: Iterable[Event]) -> list[Finding]:
    from observer.policy.model import Policies
    from observer.report.groups import group
    from observer.report.remedies import Case, remedy

    policies = Policies() if look.request.policies is None else look.request.policies
    is_noise = noise_test(look.request.config)
    findings = []
    for found in group(events):
        policy = policies[found.sample.project]
        case = Case(found.sample, found.target or "", policy, is_noise(found.sample))
        findings.append(Finding(found, remedy(case)))
    return sorted(findings, key=_urgency)


def _urgency(finding: Finding) -> tuple[object, ...]:
    group = finding.group
    background = group.sample.attribution == "background"
    return (
        not finding.remedy.alarm,
        background,
        -group.count,
        -(group.last or 0),
        group.target or "",
    )
