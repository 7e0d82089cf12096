"""What the user sees: one verdict, however many sources saw it."""

from typing import Any, Literal

from msgspec import Struct

from collectors.records import Command, Evidence, Kind, Sighting, Verdict
from observer.window import iso

Attribution = Literal["session", "tooling", "background"]


class Event(Struct, gc=False):
    """`basis` says how it was attributed, and `call` is the Bash call that caused it."""

    time: float | None
    sources: tuple[str, ...]
    verdict: Verdict
    kind: Kind
    operation: str | None
    target: str | None
    process: str | None
    pid: int | None
    count: int
    reason: str | None
    session: str | None
    project: str | None
    command: str | None
    evidence: Evidence
    attribution: Attribution
    basis: str | None
    key: str
    call: Command | None = None

    @classmethod
    def of(cls, s: Sighting, attribution: Attribution, basis: str | None) -> "Event":
        return cls(
            s.time, (s.source,), s.verdict, s.kind, s.operation, s.target, s.process, s.pid,
            s.count, s.reason, s.session, None, s.command, s.evidence, attribution, basis, s.key,
        )  # fmt: skip

    def tie(self, command: Command) -> None:
        self.call, self.command = command, command.text or self.command
        self.session, self.project = command.session, command.project

    def as_json(self) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in self.__struct_fields__[:-2]}
        return fields | {"time": iso(self.time)}
