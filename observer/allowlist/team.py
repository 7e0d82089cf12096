"""The usage of many machines, from their bundles, and what it takes to believe it."""

import math
from collections import Counter
from collections.abc import Iterator

from msgspec import field

from observer.agents.interface import Policies
from observer.allowlist import members, usage
from observer.allowlist.coverage import Coverage, day_of
from observer.allowlist.members import Machine
from observer.allowlist.outside import Outside
from observer.allowlist.thresholds import NEEDED_DAYS
from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.allowlist.witnesses import Earliest, Seen, Witnesses, earliest
from observer.bundles.lines import Day, midnight
from observer.bundles.pool import Pool
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural

Evidence = Snapshot | Pool
# One entry stands for these ports.
WEB = (None, 80, 443)


class Team(Usage):
    """`days` has the days of work that each file tells of, and `machines_days` each machine's."""

    machines: list[Machine] = field(default_factory=list)
    witnesses: Witnesses = field(default_factory=Witnesses)
    days: dict[str, set[float]] = field(default_factory=dict)
    machines_days: dict[str, set[float]] = field(default_factory=dict)

    @property
    def unobservable(self) -> str | None:
        """One machine's blindness takes nothing from what the others saw."""
        if self.blind:
            return "; ".join(self.blind)
        is_unknown = self.coverage.share is None
        if self.coverage.share or (self.uses and is_unknown):
            return None if self.uses else "; ".join(self.shortcomings) or None
        return "; ".join([*self.shortcomings, super().unobservable or ""])

    def doubt(self, use: Use) -> str | None:
        """Why the bundles are not enough to allow a host that was used."""
        ports = WEB if use.port in WEB else (use.port,)
        alike = [other for port in ports if (other := self.uses.get((use.host, port)))]
        vouching = self.witnesses.of(alike)
        if not vouching:
            return "allowed only by settings that come with a repository"
        if denying := self.witnesses.of(alike, ["deny_listed"]):
            return f"on the deny list of {plural(len(_machines(denying)), 'machine')}"
        if len(_machines(vouching)) == 1:
            return "only one machine used it" if len(self.machines) > 1 else None
        if len(self.days) > 1 and math.isinf(earliest(vouching).second):
            return "only one file tells of it"
        return None

    def add(self, machine: str, file: str, line: Day) -> None:
        self.witnesses.add(machine, file, line)
        # A line with hosts and no commands makes its file a witness, and its day no day of work.
        days = [midnight(line.day)] if line.coverage else []
        self.days.setdefault(file, set()).update(days)
        self.machines_days.setdefault(machine, set()).update(days)

    def obstacles(self, allowed: dict[str, list[Use]]) -> Iterator[str]:
        """It has to be ready without any one of the files, or of the machines."""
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
        for file, line in sent.lines:
            if line.agent == agent and (line.hosts or line.coverage):
                team.add(sent.machine, file, line)
    for file in team.witnesses.forged:
        pool.flaws.setdefault(file, "has a host that is no host name")
    team.uses = team.witnesses.uses()
    team.coverage.days = set(map(day_of, set().union(*team.days.values())))
    team.blind = [pool.fault] if pool.fault else []
    complaints = members.summarise((machine, machine.shortcomings) for machine in team.machines)
    team.shortcomings = team.blind or [*pool.shortcomings, *complaints]
    return team


def _absorb(team: Team, coverage: Coverage, outside: Outside) -> None:
    team.coverage.commands.update(coverage.commands)
    team.coverage.by_way.update(coverage.by_way)
    team.coverage.unseen.update(coverage.unseen)
    team.coverage.ran |= coverage.ran
    team.outside.total += outside.total
    team.outside.excluded += outside.excluded
    team.outside.programs.update(outside.programs)
