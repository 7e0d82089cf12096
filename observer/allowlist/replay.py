"""Hold past work against other settings."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache, partial
from itertools import chain
from typing import Literal

from msgspec import Struct

from collectors import shell
from collectors.causes import Cause
from collectors.endpoints import split_endpoint
from collectors.records import EXCLUDED, RETRY, Escape, Sighting, Verdict
from collectors.redact import redact_command
from observer.agents.interface import Agent, Policies, Policy
from observer.agents.settings import Ruling, SettingsFile
from observer.allowlist import disuse
from observer.allowlist.members import Machine
from observer.allowlist.tally import declarations
from observer.allowlist.team import Evidence, Team, merge
from observer.allowlist.thresholds import NEEDED_COVERAGE, percent
from observer.allowlist.usage import Usage, measure
from observer.allowlist.witnesses import USING
from observer.bundles.pool import Pool
from observer.events import reading
from observer.events.event import Event
from observer.grants import domains, hosts, patterns
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural

Effect = Literal["blocked", "let_through", "sandboxed", "unknown"]
# Past this many, a difference is counted without its command, and past twice that, its target.
MAX_DIFFERENCES = 20_000
NO_RETRY = "it could not be retried outside the sandbox"
# The outcomes in a bundle that stand for each verdict.
REPLAYED: dict[Verdict, tuple[Cause, tuple[str, ...]]] = {
    "allowed": ("permitted", (*USING, "doubted")),
    "denied": ("proxy", ("refused", "deny_listed")),
}


class Difference(Struct, frozen=True, cache_hash=True):
    effect: Effect
    target: str | None
    command: str | None
    why: str


class Replay(Struct, dict=True):
    """`unknown` entries may be unused, and `removed` ones may be safe to lose: nothing shows it.

    From bundles, it has the `machines` of each difference.
    """

    usage: Usage
    differences: Counter[Difference]
    unused: list[str]
    unknown: list[str]
    removed: list[str]
    machines: dict[Difference, list[str]] = {}

    @property
    def team(self) -> list[Machine]:
        return self.usage.machines if isinstance(self.usage, Team) else []

    @cached_property
    def broken(self) -> list[Machine]:
        names = {name for found, _ in self.of("blocked") for name in self.machines.get(found, ())}
        return [machine for machine in self.team if machine.name in names]

    def of(self, effect: Effect) -> list[tuple[Difference, int]]:
        return self._by_effect[effect]

    @cached_property
    def _by_effect(self) -> dict[Effect, list[tuple[Difference, int]]]:
        found = defaultdict(list)
        for item in sorted(self.differences.items(), key=_order):
            found[item[0].effect].append(item)
        return found

    @property
    def status(self) -> str:
        if self.of("blocked"):
            return "breaks"
        return "unobservable" if self.doubt else "ok"

    @property
    def doubt(self) -> str | None:
        """Why "nothing would break" cannot be said."""
        usage, share = self.usage, self.usage.coverage.share or 0
        if reason := usage.unobservable or "; ".join(usage.shortcomings):
            return reason
        if share < NEEDED_COVERAGE:
            return f"the hosts of only {percent(share)} of the sandboxed commands could be seen"
        if unknown := sum(count for _, count in self.of("unknown")):
            return f"the stored text of {plural(unknown, 'command')} does not settle it"
        if self.removed:
            return (
                f"these settings drop {', '.join(self.removed)}, and without captured verdicts the"
                " use of an allowed host is invisible"
            )
        return None


def _order(item: tuple[Difference, int]) -> tuple[str, str]:
    return item[0].target or "", item[0].command or ""


class Candidates(dict[str | None, Policy]):
    """Each project's policy, with the file in the place that it would have."""

    def __init__(self, today: Policies, file: SettingsFile) -> None:
        self.today, self.file = today, file

    def __missing__(self, project: str | None) -> Policy:
        file, today = self.file, self.today[project]
        elsewhere = self.today.agent.files.project_of(file) not in (None, project)
        self[project] = today if elsewhere else today.replacing(file)
        return self[project]


def replay(evidence: Evidence, today: Policies, file: SettingsFile) -> Replay:
    if isinstance(evidence, Pool):
        return _of_team(evidence, today.agent, file)
    snapshot = evidence.of(today.agent.name)
    policies, differences = Candidates(today, file), Counter[Difference]()
    usage = measure(snapshot, today, _judged(reading.all_events(snapshot), policies, differences))
    for found in chain(_of_commands(snapshot, policies), _of_declarations(snapshot, policies)):
        _count(differences, found, 1)

    own = today.agent.policy_of(file)
    idle = [entry.value for entry in disuse.idle_hosts(own.listed_hosts, usage)]
    unused = [e.value for e in disuse.idle_exclusions(own.exclusions, snapshot, usage)]
    if usage.proves_disuse:
        return Replay(usage, differences, idle + unused, [], [])
    sees_use = usage.coverage.sees_listed_hosts and not usage.shortcomings
    removed = [] if sees_use else sorted(set(_removed(usage, policies)))
    return Replay(usage, differences, unused, idle, removed)


def _of_team(pool: Pool, agent: Agent, file: SettingsFile) -> Replay:
    """The file is judged alone: this user's settings are not those of the other machines."""
    nothing = Policies(agent, agent.policy([], None, None))
    team, policies = merge(pool, nothing), Candidates(nothing, file)
    policies[None] = own = agent.policy_of(file)
    result = Replay(team, Counter(), [], [], [])
    for found, count, machines in chain(_of_hosts(team, policies), _of_counts(team, own)):
        result.differences[found] = result.differences.get(found, 0) + count
        result.machines.setdefault(found, []).extend(machines)
    idle = [entry.value for entry in disuse.idle_hosts(own.listed_hosts, team)]
    result.unused, result.unknown = (idle, []) if team.proves_disuse else ([], idle)
    return result


def _of_hosts(team: Team, policies: Candidates) -> Iterator[tuple[Difference, int, list[str]]]:
    for verdict, (cause, outcomes) in REPLAYED.items():
        sample = Sighting(
            "bundle", "", None, "proxy", "network", cause, None, None, verdict=verdict
        )
        event = Event.of(sample, "session", None)
        tables = [table for outcome in outcomes if (table := team.witnesses.tables[outcome])]
        for target in dict.fromkeys(chain(*tables)):
            if found := _of_event(event, target.replace("*", "any"), policies):
                command = team.witnesses.uses[target].command
                difference = Difference(found[0], target, command, found[1])
                for table in tables:
                    if seen := table.get(target):
                        yield difference, seen.count, seen.machines


def _of_counts(team: Team, policy: Policy) -> Iterator[tuple[Difference, int, list[str]]]:
    """A bundle has how many commands there were, and not their text."""
    for machine in team.machines:
        if machine.counts["retried"] and not (policy.allows_retries or _is_off(policy)):
            effect: Effect = "unknown" if policy.exclusions else "blocked"
            found = Difference(effect, None, None, NO_RETRY)
            yield found, machine.counts["retried"], [machine.name]
        if machine.commands and policy.denied_commands:
            found = Difference("unknown", None, None, "a deny rule may match: bundles have no text")
            yield found, machine.commands, [machine.name]


def _count(differences: Counter[Difference], found: Difference, count: int) -> None:
    if found not in differences and len(differences) >= MAX_DIFFERENCES:
        target = found.target if len(differences) < 2 * MAX_DIFFERENCES else None
        found = Difference(found.effect, target, None, found.why)
    differences[found] += count


def _judged(
    events: Iterable[Event], policies: Candidates, differences: Counter[Difference]
) -> Iterator[Event]:
    """Count the differences as the events pass."""
    for event in events:
        if event.target and (found := _of_event(event, event.target, policies)):
            effect, why = found
            _count(differences, Difference(effect, event.target, event.command, why), event.count)
        yield event


def _is_off(policy: Policy) -> bool:
    """A file that leaves `enabled` out is taken as a part of settings that have it on."""
    return policy.switch is not None and not policy.enabled


@lru_cache(maxsize=4096)
def _judge_host(policy: Policy, target: str) -> Ruling:
    return policy.judge_host(*split_endpoint(target))


def _of_event(event: Event, target: str, policies: Candidates) -> tuple[Effect, str] | None:
    policy, modes = policies[event.project], policies.today.agent.modes
    denied = event.verdict == "denied"
    if _is_off(policy):
        return ("let_through", "the sandbox would be off") if denied else None
    if event.kind.startswith("file") and target.startswith("/"):
        ruling = policy.judge_path(target, writing=event.kind == "file-write")
        if ruling.verdict == "allow" and (ruling.entry or event.kind == "file-read"):
            return "let_through", ruling.why
    if not event.by_proxy or event.cause == "refused-address":
        return None
    ruling = _judge_host(policy, target)
    silent = event.call is not None and modes.allows_unlisted(event.call.mode)
    if denied:
        opens = ruling.verdict == "allow" or (ruling.verdict == "ask" and silent)
        return ("let_through", ruling.why) if opens else None
    # In a mode that asks, a host that loses its entry is refused until someone approves it.
    stops = ruling.verdict == "ask" and event.cause == "listed" and event.call and not silent
    return ("blocked", ruling.why) if ruling.verdict == "deny" or stops else None


def _of_declarations(snapshot: Snapshot, policies: Candidates) -> Iterator[Difference]:
    """With no verdicts, a command is taken to have reached all that it declared."""
    for event in declarations(snapshot, captured=False):
        policy, target = policies[event.project], (event.target or "").replace("*", "any")
        ruling = _judge_host(policy, target)
        denied_today = policies.today[event.project].denied_hosts.match(*split_endpoint(target))
        if ruling.verdict == "deny" and not denied_today and not _is_off(policy):
            yield Difference("blocked", event.target, event.command, f"declared; {ruling.why}")


def _excluding(policy: Policy) -> list[str]:
    return [entry.value for entry in policy.exclusions]


def _of_commands(snapshot: Snapshot, policies: Candidates) -> Iterator[Difference]:
    own = policies.today.agent.policy_of(policies.file)
    words = patterns.words_of(own.denied_commands + _excluding(own))
    inside = snapshot.commands(("sandboxed", "unknown"), words) if words else ()
    judge = lru_cache(maxsize=4096)(partial(_of_command, policies))
    for stream in (snapshot.commands(("unsandboxed",)), inside):
        for command in stream:
            if found := judge(command.text, command.sandboxing, command.why, command.project):
                yield Difference(found[0], None, command.text, found[1])


def _of_command(
    policies: Candidates, text: str | None, sandboxing: str, why: Escape | None, project: str | None
) -> tuple[Effect, str] | None:
    policy, today = policies[project], policies.today[project]
    for part in shell.parse(text or "").parts if policy.denied_commands else ():
        if (ruling := policy.judge_part(part, sandboxed=False)).verdict == "deny":
            return "blocked", ruling.why
    changed = set(policy.denied_commands) - set(today.denied_commands)
    changed |= set(_excluding(policy)) ^ set(_excluding(today))
    if unsettled := [
        pattern for pattern in sorted(changed) if patterns.is_unsettled(pattern, text)
    ]:
        return "unknown", f'what was redacted may match "{redact_command(unsettled[0])}"'
    if _is_off(policy):
        return None
    leaves = bool(_excluding(policy)) and policy.place(text or "").leaves
    if sandboxing == "sandboxed" and leaves:
        return "let_through", "it would run outside the sandbox"
    if why == RETRY and not leaves and not policy.allows_retries:
        return "blocked", NO_RETRY
    may_leave = any(patterns.is_unsettled(pattern, text) for pattern in _excluding(policy))
    if why == EXCLUDED and not leaves and not may_leave:
        return "sandboxed", "no exclusion would match it"
    return None


def _removed(usage: Usage, policies: Candidates) -> Iterator[str]:
    """Entries that allow a host today and would no longer."""
    for project in (None, *usage.coverage.projects):
        after = policies[project]
        for entry in usage.policies[project].allowed_hosts:
            name, port = domains.split_entry(entry.value)
            host = name.replace("*", "any")
            if domains.flaw(entry.value) or hosts.is_loopback(host) or _is_off(after):
                continue
            denied_today = usage.policies[project].judge_host(host, port).verdict == "deny"
            if not denied_today and after.judge_host(host, port or -1).verdict != "allow":
                yield entry.value
