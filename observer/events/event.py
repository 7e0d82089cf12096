"""What the user sees: one verdict, however many sources saw it."""

from typing import Any, Literal

from msgspec import Struct

from collectors.causes import BY_PROXY, Cause
from collectors.records import Command, Evidence, Kind, Route, Sighting, Verdict
from observer.window import iso

Attribution = Literal["session", "tooling", "background"]


class Event(Struct, gc=False):
    """`basis` says how it was attributed, and `call` is the shell call that caused it.

    `last` is the time of the latest verdict, where it stands for several that were allowed.
    Only an event from a bundle has a `machine`.
    """

    key: str
    time: float | None
    last: float | None
    sources: tuple[str, ...]
    route: Route
    verdict: Verdict
    kind: Kind
    cause: Cause
    operation: str | None
    target: str | None
    process: str | None
    pid: int | None
    count: int
    reason: str | None
    evidence: Evidence
    session: str | None
    command: str | None
    attribution: Attribution
    basis: str | None
    project: str | None = None
    call: Command | None = None
    agent: str | None = None
    machine: str | None = None

    @classmethod
    def of(cls, s: Sighting, attribution: Attribution, basis: str | None) -> "Event":
        return cls(
            s.key, s.time, s.last or s.time, (s.source,), s.route, s.verdict, s.kind, s.cause,
            s.operation, s.target, s.process, s.pid, s.count, s.reason, s.evidence, s.session,
            s.command, attribution, basis,
        )  # fmt: skip

    @property
    def by_proxy(self) -> bool:
        return self.cause in BY_PROXY

    def tie(self, command: Command) -> None:
        self.call, self.command = command, command.text or self.command
        self.session, self.project = command.session, command.project

    def as_json(self) -> dict[str, Any]:
        """Keys may be added, and none may change."""
        return {
            "time": iso(self.time),
            "sources": self.sources,
            "verdict": self.verdict,
            "kind": self.kind,
            "cause": self.cause,
            "operation": self.operation,
            "target": self.target,
            "process": self.process,
            "pid": self.pid,
            "count": self.count,
            "reason": self.reason,
            "agent": self.agent,
            "session": self.session,
            "project": self.project,
            "command": self.command,
            "evidence": self.evidence,
            "attribution": self.attribution,
            "basis": self.basis,
        }
