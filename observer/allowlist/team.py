"""The usage of many machines, from their bundles, and what it takes to believe it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import field

from collectors.endpoints import split_endpoint
from observer.agents.interface import Policies
from observer.allowlist import members, usage
from observer.allowlist.coverage import Coverage, Way, day_of
from observer.allowlist.members import Machine
from observer.allowlist.outside import Outside
from observer.allowlist.thresholds import NEEDED_DAYS
from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.allowlist.witnesses import BY_REPOSITORY, Earliest, Seen, Witnesses, earliest
from observer.bundles.lines import midnight
from observer.bundles.pool import Pool, Sent
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural

Evidence = Snapshot | Pool
# One entry stands for these ports.
WEB = (None, 80, 443)
ALONE = "only one machine used it"
# More ways of starting than this count as unknown, and more programs are not named.
MOST_NAMES = 100


class Team(Usage):
    """`days` has the days of work that each file tells of, and `machines_days` each machine's.

    `commands` has how many of each file's were sandboxed, and how many left with no exclusion.
    `disputed` hosts are on some machine's deny list, or were allowed only by a repository.
    """

    machines: list[Machine] = field(default_factory=list)
    witnesses: Witnesses = field(default_factory=Witnesses)
    days: dict[str, set[float]] = field(default_factory=dict)
    machines_days: dict[str, set[float]] = field(default_factory=dict)
    commands: dict[str, tuple[int, int]] = field(default_factory=dict)
    disputed: set[str] = field(default_factory=set)

    @property
    def unobservable(self) -> str | None:
        """One machine's blindness takes nothing from what the others saw."""
        if self.blind:
            return "; ".join(self.blind)
        is_unknown = self.coverage.share is None
        if self.coverage.share or (self.uses and is_unknown):
            return None if self.uses else "; ".join(self.shortcomings) or None
        return "; ".join([*self.shortcomings, super().unobservable or ""])

    def alike(self, use: Use) -> list[Use]:
        """The uses that its entry stands for."""
        ports = WEB if use.port in WEB else (use.port,)
        return [other for port in ports if (other := self.uses.get((use.host, port))) is not None]

    def doubt(self, use: Use) -> str | None:
        """Why the bundles are not enough to allow a host that was used."""
        alike = self.alike(use)
        if use.host in self.disputed:
            if not self.witnesses.of(alike):
                return "allowed only by settings that come with a repository"
            if denying := self.witnesses.of(alike, ["deny_listed"]):
                return f"on the deny list of {plural(len(_machines(denying)), 'machine')}"
        elif len(alike) == len(use.machines) == 1 < len(self.machines):
            return ALONE
        return self._lack_of_witnesses(self.witnesses.of(alike))

    def _lack_of_witnesses(self, vouching: list[Seen]) -> str | None:
        if len(_machines(vouching)) == 1:
            return ALONE if len(self.machines) > 1 else None
        if len(self.days) > 1 and math.isinf(earliest(vouching).second):
            return "only one file tells of it"
        return None

    def is_disputed(self, uses: list[Use]) -> bool:
        """Whether enough machines used it, and what another one says keeps it out."""
        if not any(use.host in self.disputed or use.unresolved for use in uses):
            return False
        vouching = self.witnesses.of(uses)
        return bool(vouching) and not self._lack_of_witnesses(vouching)

    def add(self, sent: Sent, work: tuple[Coverage, Outside]) -> None:
        agent, by_file = self.policies.agent.name, defaultdict(list)
        for file, line in sent.lines:
            if line.agent == agent:
                by_file[file].append(line)
        for file, own in by_file.items():
            coverage, outside = work if len(by_file) == 1 else members.work_in(own)
            inside, at_risk = self.commands.get(file, (0, 0))
            self.commands[file] = inside + coverage.total, at_risk + outside.at_risk
            if not (lines := [line for line in own if line.hosts or line.coverage]):
                continue
            self.witnesses.visit(sent.machine, file, lines)
            # A line with hosts and no commands makes its file a witness, and is no day of work.
            days = [midnight(line.day) for line in lines if line.coverage]
            self.days.setdefault(file, set()).update(days)
            self.machines_days.setdefault(sent.machine, set()).update(days)

    def obstacles(self, allowed: dict[str, list[Use]]) -> Iterator[str]:
        """It has to be ready without any one of the files, or of the machines."""
        yield from self._outside_without_a_file()
        for what, days in (("in one file", self.days), ("from one machine", self.machines_days)):
            if len(days) < 2:
                yield f"all of the work is {what}, which is never enough by itself"
                return
            tellers = Counter(day for some in days.values() for day in some)
            alone = {name: sum(tellers[day] == 1 for day in some) for name, some in days.items()}
            most = max(alone, key=alone.__getitem__)
            if (left := len(tellers) - alone[most]) < NEEDED_DAYS <= len(tellers):
                yield f"without {most} it has {plural(left, 'day')} of use, not {NEEDED_DAYS}"
                return
        if new := sorted(self._new(allowed)):
            yield f"but for one file, the last day of use brought new hosts: {', '.join(new[:5])}"

    def _outside_without_a_file(self) -> Iterator[str]:
        """A file can claim so much sandboxed work that the rest's escapes look few."""
        if self.outside.obstacle(self.coverage.total):
            return
        for file, (inside, at_risk) in self.commands.items():
            if Outside(self.outside.at_risk - at_risk).obstacle(self.coverage.total - inside):
                yield f"without {file}, many commands ran outside the sandbox"
                return

    def _new(self, allowed: dict[str, list[Use]]) -> Iterator[str]:
        latest = Earliest()
        for file, days in self.days.items():
            latest.note(-max(days, default=0), file)
        for entry, uses in allowed.items():
            used = earliest(self.witnesses.of(uses))
            files = (used.file, latest.file)
            if used.first < -latest.first and any(
                used.without(file) >= -latest.without(file) for file in files
            ):
                yield entry


def _machines(found: list[Seen]) -> set[str]:
    return {machine for seen in found for machine in seen.machines}


def measure(evidence: Evidence, policies: Policies) -> Usage:
    """The usage of one agent, on this machine or on those of the bundles."""
    if isinstance(evidence, Snapshot):
        return usage.measure(evidence.of(policies.agent.name), policies)
    return merge(evidence, policies)


def merge(pool: Pool, policies: Policies) -> Team:
    agent = policies.agent.name
    team = Team(pool.request.window, {}, {}, Coverage(), Outside(), [], [], policies)
    for sent in pool.machines():
        machine, coverage, outside = members.size_up(sent, agent)
        if agent not in sent.agents and not machine.gaps:
            continue
        team.machines.append(machine)
        _absorb(team, coverage, outside)
        team.add(sent, (coverage, outside))
    pool.flaws = team.witnesses.flaws | pool.flaws
    team.uses = team.witnesses.finish()
    _note_disputes(team)
    team.coverage.days = set(map(day_of, set().union(*team.days.values())))
    team.blind = [pool.fault] if pool.fault else []
    complaints = members.summarise((machine, machine.shortcomings) for machine in team.machines)
    team.shortcomings = team.blind or [*pool.shortcomings, *complaints]
    return team


def _note_disputes(team: Team) -> None:
    witnesses = team.witnesses
    disputed = (*witnesses.tables["deny_listed"], *witnesses.tables[BY_REPOSITORY])
    team.disputed = {split_endpoint(target)[0] for target in disputed}
    for use in map(witnesses.uses.__getitem__, witnesses.tables["deny_listed"]):
        # One machine's deny list is no veto, under whichever port it names a host.
        if any(other.first_used is not None for other in team.alike(use)):
            use.last_deny_listed = None


def _absorb(team: Team, coverage: Coverage, outside: Outside) -> None:
    team.coverage.commands.update(coverage.commands)
    for way, commands in coverage.by_way.items():
        has_room = way in team.coverage.by_way or len(team.coverage.by_way) < MOST_NAMES
        kept = way if has_room else Way(None, None)
        team.coverage.by_way[kept] += commands
        team.coverage.unseen[kept] += coverage.unseen[way]
    team.coverage.ran |= coverage.ran
    team.outside.total += outside.total
    team.outside.excluded += outside.excluded
    for program, commands in outside.programs.items():
        if program in team.outside.programs or len(team.outside.programs) < MOST_NAMES:
            team.outside.programs[program] += commands
