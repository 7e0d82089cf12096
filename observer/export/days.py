"""Count what happened in one stretch of a day, by the same logic that answers on this machine."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from datetime import date

from collectors.endpoints import endpoint, split_endpoint
from collectors.records import RETRY
from observer.agents import registry
from observer.agents.interface import Policies
from observer.allowlist.coverage import Way
from observer.allowlist.proposal import repository_grant
from observer.allowlist.usage import Usage, measure
from observer.allowlist.use import Use
from observer.bundles.lines import CUT, Counts, Day, Denial
from observer.events import reading
from observer.events.event import Event
from observer.export import anonymous
from observer.export.anonymous import is_host
from observer.grants.hosts import never_allow
from observer.ingest.snapshot import Snapshot
from observer.report.build import command_counts, with_remedies
from observer.report.groups import MAX_GROUPS, Group
from observer.report.suspects import Suspects

LONGEST_COMMAND = 1000
# An agent, and whether the line is of its profile. Every profile sees what the kernel logged.
Whose = tuple[str | None, bool]


class Counting:
    """Makes the lines of a stretch. Only the last one `takes_timeless` events."""

    def __init__(self, machine: str, profiles: dict[str, str], with_commands: bool) -> None:
        self._machine, self._profiles, self._with_commands = machine, profiles, with_commands
        self._policies = {name: Policies(registry.get(name)) for name in registry.PACKAGES}

    def lines(self, snapshot: Snapshot, day: date, takes_timeless: bool) -> dict[Whose, Day]:
        def own(events: Iterable[Event]) -> Iterator[Event]:
            start = snapshot.span.start
            return (e for e in events if (takes_timeless if e.time is None else e.time >= start))

        found: dict[Whose, Day] = {}
        suspects = {name: Suspects() for name in self._profiles}
        denials = self._denials(
            snapshot, own(reading.events(snapshot, reading.Filters())), suspects
        )
        for name, profile in self._profiles.items():
            part, line = snapshot.of(name), Day(day, self._machine, name, profile, denials=[])
            suspects[name].gather(part, "")
            self._count(line, part, own(reading.all_events(part)), suspects[name].total)
            found[name, True] = line
        for whose, rows in denials.items():
            found.setdefault(whose, Day(day, self._machine, whose[0])).denials = rows
        return {
            whose: day for whose, day in found.items() if day.commands or day.hosts or day.denials
        }

    def _count(self, line: Day, snapshot: Snapshot, events: Iterable[Event], suspects: int) -> None:
        hosts: dict[str, Counter[str]] = defaultdict(Counter)
        usage = measure(snapshot, self._policies[line.agent or ""], _refusals(events, hosts))
        for use in usage.uses.values():
            target = endpoint(use.host, use.port)
            for outcome, count in _outcomes(use).items():
                if count:
                    hosts[outcome][target] += count
            if is_host(target) and use.reached and repository_grant(use, usage):
                line.by_repository.append(target)
            if is_host(target) and (command := self._command(use.command)):
                line.examples[target] = command
        line.hosts = {
            outcome: named
            for outcome, counts in sorted(hosts.items())
            if (named := {t: counts[t] for t in sorted(counts) if counts[t] > 0 and is_host(t)})
        }
        line.commands = _some(_commands(snapshot, usage) | {"suspects": suspects})
        line.coverage = _coverage(usage, line.commands.get("unknown", 0))
        programs = Counter[str]()
        for name, count in usage.outside.programs.items():
            programs[anonymous.program(name) or ""] += count
        line.outside = {name: count for name, count in programs.items() if name}

    def _denials(
        self, snapshot: Snapshot, events: Iterable[Event], suspects: dict[str, Suspects]
    ) -> dict[Whose, list[Denial]]:
        """Whether one is an alarm is judged from its real target, before that is cut."""
        groups: dict[tuple[object, ...], Group] = {}
        for event in events:
            for agents in suspects.values():
                agents.settle(event)
            target = anonymous.target_of(event) or anonymous.operation(event.operation)
            key = (self._whose(event), event.kind, event.cause, target)
            exact = (*key, event.target)
            is_rest = exact not in groups and len(groups) >= MAX_GROUPS
            chosen = _rest(key, event) if is_rest else exact
            if chosen not in groups:
                groups[chosen] = Group(event, event.target, is_remainder=is_rest)
            groups[chosen].add(event)
        rows: dict[Whose, dict[object, Denial]] = defaultdict(dict)
        usual = self._policies[registry.DEFAULT]
        for denial in with_remedies(snapshot.request, list(groups.values()), usual):
            row = self._row(denial.group)
            row = rows[self._whose(denial.group.sample)].setdefault(row.key, row)
            row.count += denial.group.count
            row.alarm |= denial.remedy.alarm
        return {whose: list(by_key.values()) for whose, by_key in rows.items()}

    def _whose(self, event: Event) -> Whose:
        is_own = event.agent in self._profiles and self._profiles.keys() >= set(event.sources)
        return event.agent, is_own

    def _row(self, group: Group) -> Denial:
        event = group.sample
        return Denial(
            event.kind,
            event.cause,
            0,
            CUT if group.is_remainder and event.kind == "network" else anonymous.target_of(event),
            anonymous.operation(event.operation),
            anonymous.program(group.process),
            inferred=event.evidence == "inferred",
            command=self._command(group.command),
        )

    def _command(self, text: str | None) -> str | None:
        """The store has it redacted."""
        if not (text and self._with_commands):
            return None
        return anonymous.without_home(text)[:LONGEST_COMMAND]


def _outcomes(use: Use) -> Counts:
    return {
        "listed": use.reached - use.unlisted - use.doubted,
        "unlisted": use.unlisted,
        "approved": use.approved,
        "doubted": use.doubted,
        "unresolved": use.unresolved,
        "declared": use.declared - use.declared_unseen,
        "declared_unseen": use.declared_unseen,
    }


def _rest(key: tuple[object, ...], event: Event) -> tuple[object, ...]:
    """A command can try any number of hosts. The day's `hosts` still have each of them."""
    if event.kind != "network":
        return key
    return *key[:-1], bool(never_allow(split_endpoint(event.target or "")[0]))


def _refusals(events: Iterable[Event], hosts: dict[str, Counter[str]]) -> Iterator[Event]:
    """Count them by outcome as they pass. Seatbelt's rows, which have a pid, name no host."""
    for event in events:
        if (event.verdict, event.kind, event.pid) == ("denied", "network", None) and event.target:
            outcome = "refused" if event.evidence == "recorded" else "inferred"
            outcome = "deny_listed" if event.cause == "deny-listed" else outcome
            hosts[outcome][endpoint(*split_endpoint(event.target))] += event.count
        yield event


def _commands(snapshot: Snapshot, usage: Usage) -> Counts:
    coverage = usage.coverage
    captured = coverage.commands["verdicts"]
    has_rules = any(usage.policies[p].allowed_hosts for p in (None, *coverage.projects))
    uncaptured = coverage.total - captured - coverage.commands["unseen"]
    return command_counts(snapshot) | {
        "captured": captured,
        "listed_unseen": uncaptured if has_rules else 0,
        "excluded": usage.outside.excluded,
        "retried": sum(command.why == RETRY for command in snapshot.commands(("unsandboxed",))),
    }


def _coverage(usage: Usage, unknown: int) -> dict[str, Counts]:
    coverage, agent = usage.coverage, usage.policies.agent
    # Beside another day's sandboxed commands, these would count as unseen.
    if not coverage.total:
        coverage.count(Way(None, None), "unseen", unknown)
    ways: dict[str, Counter[str]] = defaultdict(Counter)
    for way, commands in coverage.by_way.items():
        name = anonymous.way(agent, way.entrypoint, way.mode)
        ways[name].update(commands=commands, unseen=coverage.unseen[way])
    return {name: _some(counts) for name, counts in ways.items() if counts["commands"]}


def _some(counts: Counts) -> Counts:
    return {name: count for name, count in counts.items() if count > 0}
