"""What collectors produce."""

from typing import Literal, NamedTuple, Protocol

from msgspec import Struct, msgpack

from collectors.causes import Cause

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
Escape = Literal["dangerouslyDisableSandbox", "excluded command", "sandbox off or unavailable"]
RETRY: Escape = "dangerouslyDisableSandbox"
EXCLUDED: Escape = "excluded command"
OFF: Escape = "sandbox off or unavailable"
# How far a call has come.
CALLED, OVERDUE, ANSWERED, ENDED = range(4)
# Allowed verdicts that one sighting sums up lie no further apart than this.
LONGEST_SUM = 60
# A sum's key with this after it is that of the part of the sum whose name did not resolve.
UNRESOLVED_KEY = ":unresolved"
# The key of a verdict from a log that keeps only some begins so. It counts where none was captured.
SAMPLED_KEY = "sampled:"


class Origin(Struct, frozen=True):
    """Whose records they are. `profile` is the agent's config directory. No `machine` is ours."""

    agent: str = ""
    profile: str = ""
    machine: str = ""


class Span(NamedTuple):
    """A stretch of time, in seconds since the epoch."""

    start: float
    end: float


class Sighting(Struct, frozen=True, gc=False, array_like=True):
    """One source's record of one verdict. `key` is unique within the source.

    Allowed verdicts are summed up: `count` of them came from `time` to `last`.
    """

    source: str
    key: str
    time: float | None
    route: Route
    kind: Kind
    cause: Cause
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
    last: float | None = None


class Command(Struct, frozen=True, gc=False, cache_hash=True):
    """One shell call.

    Of two records of a call, the store keeps that of the later stage, and then the `original`
    before a fork's copy. `suspicion` is why the sandbox may have caused a failure.
    """

    call: str
    start: float
    end: float | None
    stage: int
    original: bool
    sandboxing: Sandboxing
    why: Escape | None
    text: str | None
    session: str | None
    project: str | None
    mode: str | None
    entrypoint: str | None
    version: str | None
    failed: bool | None = None
    suspicion: str | None = None


class Capture(Struct, frozen=True, gc=False):
    """Proof that unlisted hosts could be seen, for an `anchor`: a call, a session, or all.

    A "turn" proves nothing by itself. One process ran all of it, so verdicts that were captured at
    any moment in it were captured throughout. A "subagent" only says whose a session is,
    in the anchor `PARENT/CHILD`.
    """

    anchor: str
    basis: Literal["verdicts", "strict", "declarations", "turn", "subagent"]
    start: float
    end: float


class Gap(Struct, frozen=True, gc=False):
    """A stretch of one source whose records were lost. No times means that it has none.

    A loss `everywhere` came before any source had the records, so no other can make up for it.
    """

    source: str
    key: str
    start: float | None
    end: float | None
    reason: str
    everywhere: bool = False


class Cursor(Struct, frozen=True, gc=False):
    """How far one file or log was read. `stamp` tells without opening it that it is unchanged."""

    name: str
    stamp: str
    state: bytes


class Unobservable(Struct, frozen=True):
    """A source that could not be read. It has no count, so it cannot pass for zero."""

    reason: str
    remedy: str
    cause: Literal["unreadable", "missing", "internal"] = "unreadable"


class Batch(Struct):
    """Records that the store commits together or not at all.

    `healed` has the keys of gaps whose records have turned up after all, and `forgotten` the names
    of cursors whose files are gone.
    """

    sightings: list[Sighting] = []
    commands: list[Command] = []
    captures: list[Capture] = []
    gaps: list[Gap] = []
    healed: list[str] = []
    cursors: list[Cursor] = []
    forgotten: list[str] = []
    covered: list[Span] = []

    def extend(self, other: "Batch") -> None:
        for name in self.__struct_fields__:
            getattr(self, name).extend(getattr(other, name))

    def __reduce__(self) -> tuple[object, tuple[bytes]]:
        """Between processes, this is many times faster than pickling each record."""
        return _unpack, (msgpack.encode(self),)


def _unpack(data: bytes) -> Batch:
    return msgpack.decode(data, type=Batch)


class Ledger(Protocol):
    """What the store already has of one source. One that is not `durable` will be thrown away."""

    durable: bool

    def covered(self) -> list[Span]: ...

    def uncovered(self, window: Span) -> list[Span]: ...

    def stamps(self) -> dict[str, str]: ...

    def cursor(self, name: str) -> bytes | None: ...
