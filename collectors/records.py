"""What collectors produce, and the interface that every source has."""

from collections.abc import Iterator
from typing import Literal, NamedTuple, Protocol

from msgspec import Struct

Kind = Literal[
    "file-read", "file-write", "network", "socket", "mach", "exec", "syscall", "setup", "other"
]
Verdict = Literal["denied", "allowed"]
Evidence = Literal["recorded", "inferred"]
# "syscall" is a failed call that only its context makes a denial; "kernel" is a refusal outright.
Route = Literal["transcript", "proxy", "kernel", "syscall", "sandboxd"]
# "foreign" proves the opposite of the others: the row is not the agent's.
Proof = Literal["transcript", "tag", "process", "foreign"]
# "pending" has no result yet, "refused" never ran, and "monitor" is a script of the Monitor tool.
Sandboxing = Literal["sandboxed", "unsandboxed", "unknown", "pending", "refused", "monitor"]
# Why a command ran outside the sandbox.
RETRY = "dangerouslyDisableSandbox"
EXCLUDED = "excluded command"
OFF = "sandbox off or unavailable"


class Span(NamedTuple):
    """A stretch of time, in seconds since the epoch."""

    start: float
    end: float


class Sighting(Struct, frozen=True, gc=False, array_like=True):
    """One source's record of one verdict. `key` is unique within the source."""

    source: str
    key: str
    time: float | None
    route: Route
    kind: Kind
    operation: str | None
    target: str | None
    process: str | None = None
    pid: int | None = None
    count: int = 1
    reason: str | None = None
    verdict: Verdict = "denied"
    evidence: Evidence = "recorded"
    proof: Proof | None = None
    session: str | None = None
    call: str | None = None
    command: str | None = None
    directory: str | None = None
    ppid: int | None = None
    uid: int | None = None


class Command(Struct, frozen=True, gc=False, cache_hash=True):
    """One Bash call. Of two records of a call, the store keeps the one of higher `rank`."""

    call: str
    start: float
    end: float | None
    rank: int
    sandboxing: Sandboxing
    why: str | None
    text: str | None
    session: str | None
    project: str | None
    mode: str | None
    entrypoint: str | None
    version: str | None


class Capture(Struct, frozen=True, gc=False):
    """Proof that unlisted hosts could be seen, for a call or a session (the `anchor`)."""

    anchor: str
    basis: Literal["verdicts", "strict"]
    start: float
    end: float


class Gap(Struct, frozen=True, gc=False):
    """A stretch of one source whose records were lost. No times means that it has none."""

    source: str
    key: str
    start: float | None
    end: float | None
    reason: str


class Cursor(Struct, frozen=True, gc=False):
    """How far one file or log was read. `stamp` tells without opening it that it is unchanged."""

    name: str
    stamp: str
    state: bytes


class Unobservable(Struct, frozen=True):
    """A source that could not be read. It has no count, so it cannot pass for zero."""

    reason: str
    remedy: str


class Batch(Struct):
    """Records that the store commits together or not at all.

    `healed` names, by source and key, gaps whose records have turned up after all.
    """

    sightings: list[Sighting] = []
    commands: list[Command] = []
    captures: list[Capture] = []
    gaps: list[Gap] = []
    healed: list[tuple[str, str]] = []
    cursors: list[Cursor] = []
    covered: list[Span] = []

    def extend(self, other: "Batch") -> None:
        for name in self.__struct_fields__:
            getattr(self, name).extend(getattr(other, name))

    def __len__(self) -> int:
        return len(self.sightings) + len(self.commands) + len(self.captures) + len(self.cursors)


class Ledger(Protocol):
    """What the store already has."""

    def uncovered(self, source: str, window: Span) -> list[Span]: ...

    def stamps(self, source: str) -> dict[str, str]: ...

    def cursor(self, source: str, name: str) -> bytes | None: ...


class Source(Protocol):
    """One place that holds evidence."""

    name: str
    limits: str

    def present(self) -> bool:
        """Whether this machine has the source at all."""

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        """Yield what the ledger lacks of the window. Each batch is committed before the next."""
