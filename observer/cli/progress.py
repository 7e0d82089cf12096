"""Show on a terminal that a long ingest is getting on."""

import sys
import time
from typing import TYPE_CHECKING, Self

from collectors.records import Batch

if TYPE_CHECKING:
    from rich.status import Status

PATIENCE = 0.5


class Spinner:
    def __init__(self) -> None:
        self._since = time.monotonic()
        self._status: Status | None = None
        self._commands = self._sightings = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._status:
            self._status.stop()

    def advance(self, source: str, batch: Batch) -> None:
        self._commands += len(batch.commands)
        self._sightings += len(batch.sightings)
        if time.monotonic() - self._since < PATIENCE or not sys.stderr.isatty():
            return
        text = f"Reading {source}: {self._commands:,} commands, {self._sightings:,} records so far"
        if self._status is None:
            from rich.console import Console

            self._status = Console(stderr=True).status(text)
            self._status.start()
        self._status.update(text)
