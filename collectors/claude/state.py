"""What a cursor holds of a transcript."""

from msgspec import Struct

from collectors.inference import retries
from collectors.records import Command


class State(Struct):
    """All that must be carried from one read of a file to the next. It holds no raw text."""

    born: float | None = None
    time: float | None = None
    project: str | None = None
    mode: str | None = None
    policy: str | None = None
    policy_since: float | None = None
    strict: bool = False
    message: str | None = None
    pending: dict[str, Command] = {}
    overdue: dict[str, Command] = {}
    background: dict[str, Command] = {}
    ports: dict[str, int | None] = {}
    damage: str | None = None
    failures: list[retries.Failure] = []
    declared: dict[str, list[str]] = {}

    @property
    def awaited(self) -> set[str]:
        """The calls whose text is still needed: they await a result, or a retry."""
        return {*self.pending, *(failure.command.call for failure in self.failures)}
