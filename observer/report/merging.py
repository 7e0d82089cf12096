"""The report of many machines, from their bundles."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from operator import attrgetter
from typing import Any, cast, get_args

from msgspec import structs

from collectors.causes import Cause
from collectors.records import Kind, Route, Sighting, Unobservable
from observer.agents import registry
from observer.agents.interface import Policies
from observer.allowlist import members
from observer.bundles.lines import CUT, PROJECT, midnight
from observer.bundles.pool import Pool, Sent
from observer.diagnosis.case import Remedy
from observer.events.event import Event
from observer.events.reading import Filters
from observer.grants import places
from observer.ingest import health
from observer.ingest.health import SourceStatus
from observer.report import build, status
from observer.report.build import Denial, Report
from observer.report.groups import Grouping
from observer.report.status import Status
from observer.store.records import RAN
from observer.terminal import clip

KINDS, CAUSES = frozenset(get_args(Kind)), frozenset(get_args(Cause))
# A remedy tells the platform by the route.
ROUTES: dict[str | None, Route] = {"macos": "kernel", "linux": "syscall"}
ELSEWHERE = (
    "A bundle has only part of this target: `observer report` on its machine has the remedy."
)
_nature = attrgetter(
    "kind", "cause", "operation", "target", "process", "command", "inferred", "alarm"
)
SEND_AGAIN = "have its machine run `observer export` again, or remove the file"


def merge(pool: Pool, filters: Filters, policies: Policies) -> Report:
    report = Report(pool.request.window, filters, Status("unobservable"))
    report.agents = {name: dict.fromkeys(RAN, 0) for name in pool.agents}
    # Only its own machine could tell an alarm, so none is folded in among other denials.
    groupings = {True: Grouping(), False: Grouping()}
    for sent in pool.machines():
        machine, _, _ = members.size_up(sent)
        doubts = list(_doubts(sent, machine, _count_commands(sent, report)))
        machine.shortcomings += doubts
        machine.gaps += doubts
        report.machines.append(machine)
        for alarm, event in _events(sent, re.compile(filters.process), report.minutes):
            groupings[alarm].add(event)
    report.seen = report.minutes.total()
    for alarm, grouping in groupings.items():
        groups = grouping.groups()
        for group in groups:
            group.tolerated = not alarm and _is_credential_read(group.sample)
        found = build.with_remedies(pool.request, groups, policies)
        report.denials += [_as_exported(denial, alarm) for denial in found]
    report.denials.sort(key=build.urgency)
    report.commands = {way: sum(counts[way] for counts in report.agents.values()) for way in RAN}
    flaws = (Unobservable(flaw, SEND_AGAIN) for flaw in pool.shortcomings)
    report.sources = [SourceStatus(None, "unobservable", flaw) for flaw in flaws]
    gaps = members.summarise((machine, machine.gaps) for machine in report.machines)
    report.shortcomings = health.shortcomings(report.sources) + gaps
    report.status = status.decide(pool.fault, report.shortcomings, report.seen, report.commands)
    return report


def _count_commands(sent: Sent, report: Report) -> dict[str, Counter[str]]:
    """Add them to the report's, and give the machine's own by agent."""
    own = {
        agent: members.total(line.commands for _, line in sent.lines if line.agent == agent)
        for agent in report.agents
    }
    for agent, counts in own.items():
        for way in RAN:
            report.agents[agent][way] += counts[way]
    return own


def _doubts(
    sent: Sent, machine: members.Machine, by_agent: dict[str, Counter[str]]
) -> Iterator[str]:
    if machine.counts["suspects"]:
        yield "commands failed in a way that the sandbox may have caused"
    for agent, counts in by_agent.items():
        if counts["unknown"] and not counts["sandboxed"]:
            yield f"{agent} does not record whether its commands were sandboxed"
    if any(line.denials is None for _, line in sent.lines):
        yield "there are hosts and no denials in the bundle"


def _events(
    sent: Sent, process: re.Pattern[str], minutes: Counter[int]
) -> Iterator[tuple[bool, Event]]:
    """A denial of many days is an event on its last, and one with no count on its first."""
    route = ROUTES.get(sent.platform, "transcript")
    sums: dict[tuple[Any, ...], tuple[int, float, float]] = {}
    for _, line in sorted(sent.lines, key=lambda item: item[1].day):
        time, total = midnight(line.day), 0
        for denial in line.denials or ():
            if denial.count and process.search(denial.process or ""):
                key = (line.agent, *_nature(denial))
                count, first, _time = sums.get(key) or (0, time, time)
                sums[key], total = (count + denial.count, first, time), total + denial.count
        if total:
            minutes[int(time // 60)] += total
    for (*nature, alarm), (count, first, last) in sums.items():
        like = _event(route, *nature)
        if first < last:
            yield alarm, structs.replace(like, time=first, count=0, machine=sent.machine)
        yield alarm, structs.replace(like, time=last, count=count, machine=sent.machine)


@lru_cache(maxsize=4096)
def _event(
    route: Route, agent: str | None, kind: str, cause: str, operation: str | None,
    target: str | None, process: str | None, command: str | None, inferred: bool,
) -> Event:  # fmt: skip
    """One with no time or count. A later release may have kinds and causes that this one lacks."""
    sighting = Sighting(
        "bundle", "", None, route,
        cast(Kind, kind if kind in KINDS else "other"),
        cast(Cause, cause if cause in CAUSES else "other"),
        _text(operation, 64), _text(target, 300), _text(process, 64),
        reason="resolved to a refused address" if cause == "refused-address" else None,
        evidence="inferred" if inferred else "recorded",
        command=_text(command, 1000),
    )  # fmt: skip
    event = Event.of(sighting, "session", None)
    event.agent = agent if agent in registry.PACKAGES else None
    return event


def _text(text: str | None, longest: int) -> str | None:
    return text and clip(text[: longest + 1], longest)


def _is_credential_read(event: Event) -> bool:
    return event.kind == "file-read" and places.is_credential(event.target or "")


def _as_exported(denial: Denial, alarm: bool) -> Denial:
    """A grant needs the whole target, and so does the judgement that it is dangerous."""
    remedy, target = denial.remedy, denial.group.target or denial.group.sample.target or ""
    is_part = CUT in target or PROJECT in target or denial.group.targets > 1
    is_path = denial.group.sample.kind != "network"
    if is_part and not (alarm and remedy.alarm and (is_path or CUT not in target)):
        remedy = Remedy(ELSEWHERE, topic="elsewhere")
    elif is_part:
        remedy = Remedy(remedy.text, alarm=True, topic=remedy.topic)
    return structs.replace(denial, remedy=structs.replace(remedy, alarm=alarm or remedy.alarm))
