"""What a source says about itself, so that nothing else has to know which one it is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Literal

from msgspec import Struct

from collectors.records import Batch, Ledger, Origin, Span, Unobservable


class Watch(Struct, frozen=True):
    """Files in a directory whose names match a glob. `separate` files can be read one by one."""

    directory: Path
    pattern: str
    recursive: bool = False
    separate: bool = False


# The rest of the work on a batch, for the process that stores it, which would otherwise wait.
Deferred = Callable[[], Batch]


class Unreadable(Exception):
    """A saved file cannot be read, and the message names the cause."""


class Clock(Struct, frozen=True):
    """How one style of a format dates its rows, so that those outside a window need no parsing.

    `row` is a pattern for a dated row, from the line end before it. `times` gets whole rows and the
    window. It gives the time of each row to within a minute, or others that lie no further from the
    window, and None for anything that matters at any time.
    """

    row: bytes
    times: Callable[[memoryview, Span], Iterable[float | None]]


class Format(Struct, frozen=True):
    """A form in which a source's evidence is saved. `read` gets a name, and blocks of whole lines.

    `mark` is a pattern that tells the format wherever in the file it first appears. What comes
    before it is dropped if the format `has_title`. A `loose` mark yields to others on its line.
    Where the mark of the `wider` format appears too, the file is of that one.
    """

    mark: bytes
    read: Callable[[str, Iterator[bytes]], Iterator[Batch | Deferred]]
    has_title: bool = False
    loose: bool = False
    wider: "Format | None" = None
    clocks: tuple[Clock, ...] = ()


class BinaryFormat(Struct, frozen=True):
    magic: bytes
    read: Callable[[IO[bytes]], Iterator[Batch]]


class Canary(ABC):
    """One denial caused on purpose. The texts explain the two ways in which that can fail."""

    silence_is_blindness = False
    if_silent: str
    if_impossible: str

    @abstractmethod
    def cause(self, path: Path) -> bool:
        """Have a read of this empty file refused. Tells whether it was."""

    @abstractmethod
    def arrived(self, name: str, span: Span) -> bool:
        """Whether the source has a record about a file of this name."""


class Source(ABC):
    """One place that holds evidence: an agent's own files, or a log of the kernel."""

    name: str
    limits: str
    role: Literal["agent", "kernel"] = "kernel"
    origin = Origin()
    # A source that carries the same records, so that either one is enough.
    twin: str | None = None
    # Whether `follow` tells of changes.
    followable = False
    # The seconds to leave between two reads, where even one that finds nothing is costly.
    rest = 0.0
    # A program that it runs in place of the system's own.
    configured_program: str | None = None

    @abstractmethod
    def present(self) -> bool:
        """Whether this machine has the source at all."""

    @abstractmethod
    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        """Yield what the ledger lacks of the window. Each batch is committed before the next."""

    def formats(self) -> Sequence[Format | BinaryFormat]:
        return ()

    def watches(self) -> list[Watch]:
        return []

    def read_changed(self, paths: set[str], ledger: Ledger) -> Iterable[Batch | Unobservable]:
        """Read just these files, which a `separate` watch named."""
        return ()

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> Iterable[Batch]:
        """Until told to stop, give new rows, or call `changed` to have them read."""
        return ()

    def canary(self) -> Canary | None:
        return None


class AgentSource(Source):
    """An agent's own files. It also knows the agent's processes, which kernel rows name."""

    role = "agent"

    @abstractmethod
    def session_in(self, environment: Mapping[str, str]) -> tuple[str | None, bool]:
        """The session that a child's environment names, and whether it has the sandbox's mark."""

    @abstractmethod
    def session_of(self, pid: int, started: float) -> str | None:
        """The session that a process runs, if it is the agent itself."""
