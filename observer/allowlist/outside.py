"""Commands that ran outside the sandbox, where no proxy saw their hosts."""

from collections import Counter
from functools import lru_cache, partial

from msgspec import Struct, field

from collectors import shell
from observer.agents.interface import Policies
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural

# Up to this many, or this share of the work, they do not keep a proposal from being ready.
FEW, TOLERATED_SHARE = 5, 0.1
MAX_PROGRAMS, NAMED = 1000, 3


class Outside(Struct):
    """`excluded` ones stay outside in stage 2, and so need no host. `programs` are the others'."""

    total: int = 0
    excluded: int = 0
    programs: Counter[str] = field(default_factory=Counter)

    @property
    def at_risk(self) -> int:
        return self.total - self.excluded

    @property
    def commonest(self) -> list[str]:
        return [program for program, _ in self.programs.most_common(NAMED)]

    def obstacle(self, sandboxed: int) -> str | None:
        if self.at_risk <= max(FEW, TOLERATED_SHARE * (sandboxed + self.at_risk)):
            return None
        programs = f" ({', '.join(self.commonest)})" if self.programs else ""
        return (
            f"{plural(self.at_risk, 'command')} that no exclusion covers ran outside the sandbox"
            f"{programs}, so their hosts are missing: `observer report` shows why they left"
        )


def measure(snapshot: Snapshot, policies: Policies) -> Outside:
    found, judge = Outside(), lru_cache(maxsize=4096)(partial(_judge, policies))
    for command in snapshot.commands(("unsandboxed",)):
        excluded, program = judge(command.text or "", command.project)
        found.total += 1
        found.excluded += excluded
        if program and (program in found.programs or len(found.programs) < MAX_PROGRAMS):
            found.programs[program] += 1
    return found


def _judge(policies: Policies, text: str, project: str | None) -> tuple[bool, str | None]:
    policy = policies[project]
    if policy.exclusions and policy.place(text).leaves:
        return True, None
    return False, shell.program_for(text)
