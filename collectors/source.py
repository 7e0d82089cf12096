"""What a source says about itself, so that nothing else has to know which one it is."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Literal

from msgspec import Struct

from collectors.records import Batch, Ledger, Span, Unobservable


class Watch(Struct, frozen=True):
    """Files in a directory whose names match a glob. `separate` files can be read one by one."""

    directory: Path
    pattern: str
    recursive: bool = False
    separate: bool = False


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
    # Whether `follow` tells of changes.
    followable = False
    # The seconds to leave between two reads, where even one that finds nothing is costly.
    rest = 0.0

    @abstractmethod
    def present(self) -> bool:
        """Whether this machine has the source at all."""

    @abstractmethod
    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        """Yield what the ledger lacks of the window. Each batch is committed before the next."""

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
