"""How much of the sandboxed work showed its hosts."""

from collections import Counter

from msgspec import Struct, field

from observer.agents.interface import Agent, Modes
from observer.ingest.request import Scope
from observer.ingest.snapshot import Snapshot
from observer.store.records import Work
from observer.window import local

# With less work than this on record, that an entry was not used says nothing.
ENOUGH_DAYS, ENOUGH_COMMANDS = 3, 20


class Way(Struct, frozen=True):
    """How a session was started, and its permission mode. Either can be unknown."""

    entrypoint: str | None
    mode: str | None


class Coverage(Struct):
    """`commands` counts sandboxed commands by how their hosts could be seen, if at all.

    `by_mode_headless` has those of each session that count as seen only on trust. `ran` tells
    whether any command ran that was, or may have been, sandboxed.
    """

    commands: Counter[str] = field(default_factory=Counter)
    days: set[str] = set()
    projects: set[str] = set()
    by_way: Counter[Way] = field(default_factory=Counter)
    unseen: Counter[Way] = field(default_factory=Counter)
    by_mode_headless: dict[str, Counter[Way]] = {}
    ran: bool = False

    @property
    def total(self) -> int:
        return sum(self.commands.values())

    @property
    def share(self) -> float | None:
        return 1 - self.commands["unseen"] / self.total if self.total else None

    @property
    def sees_listed_hosts(self) -> bool:
        """Only captured verdicts show a host that a rule allowed."""
        return 0 < self.commands["verdicts"] == self.total

    @property
    def is_enough(self) -> bool:
        return len(self.days) >= ENOUGH_DAYS and self.total >= ENOUGH_COMMANDS

    def distrust(self, session: str) -> None:
        """The session turns out to have approvals that its transcript does not record."""
        trusted = self.by_mode_headless.pop(session, Counter())
        self.commands["mode"] -= trusted.total()
        self.commands["unseen"] += trusted.total()
        self.unseen.update(trusted)

    def count(self, way: Way, basis: str, commands: int) -> None:
        self.commands[basis] += commands
        self.by_way[way] += commands
        if basis == "unseen":
            self.unseen[way] += commands


def day_of(time: float) -> str:
    return local(time, "%Y-%m-%d")


def measure(
    snapshot: Snapshot, agent: Agent, scope: Scope | None = None, work: list[Work] | None = None
) -> Coverage:
    """`work` is that of the snapshot, for a caller that has it already."""
    work = list(snapshot.records.work(snapshot.span)) if work is None else work
    scope, modes = scope or snapshot.request.scope, agent.modes
    # A subagent's rows have no mode, and it runs in that of its session.
    recording: dict[str | None, bool] = {}
    inherited: dict[str | None, str | None] = {}
    known = {(some.session, some.mode, some.entrypoint) for some in work if some.mode}
    for session, mode, entrypoint in known.union(snapshot.records.modes()):
        inherited[session] = mode if inherited.get(session, mode) == mode else None
        recording[session] = recording.get(session, True) and modes.records_approvals(
            mode, entrypoint
        )
    coverage, unknown = Coverage(), Counter[Way]()
    for some in work:
        if not scope.includes(some.session, some.project):
            continue
        coverage.ran = True
        way = Way(some.entrypoint, some.mode or inherited.get(some.session))
        # Captured verdicts prove the sandbox even for a client that does not record it.
        if not (some.sandboxed or some.captured):
            unknown[way] += some.commands
            continue
        basis = _basis(modes, some, recording.get(some.session, False))
        coverage.count(way, basis, some.commands)
        coverage.days.add(day_of(some.time))
        coverage.projects.update([some.project] if some.project else [])
        if basis == "mode" and modes.may_approve_unseen(some.mode, some.entrypoint):
            trusted = coverage.by_mode_headless.setdefault(some.session or "", Counter())
            trusted[way] += some.commands
    if coverage.total:
        for way, commands in unknown.items():
            coverage.count(way, "unseen", commands)
    return coverage


def _basis(modes: Modes, work: Work, session_records: bool) -> str:
    if work.captured:
        return "verdicts"
    if work.strict:
        return "strict"
    if work.declaring:
        return "declarations"
    by_mode = modes.records_approvals(work.mode, work.entrypoint) if work.mode else session_records
    return "mode" if by_mode else "unseen"
