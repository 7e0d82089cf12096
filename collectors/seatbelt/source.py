"""The `unified-log` source: `log show` for the past, and `log stream` for what comes."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from collectors.records import Batch, Gap, Ledger, Span, Unobservable
from collectors.seatbelt.output import SOURCE
from collectors.source import BinaryFormat, Canary, Format, Source

LOG = "/usr/bin/log"
ARCHIVE = Path("/var/db/diagnostics/Persist")


class UnifiedLog(Source):
    name = SOURCE
    limits = "refused hosts; macOS also omits some denials, so counts are lower bounds"
    followable = True
    rest = 5.0

    def __init__(self, command: str = LOG, limit: float = 30, archive: Path = ARCHIVE) -> None:
        self.command, self.limit, self.archive = command, limit, archive
        self.configured_program = None if command == LOG else command

    def formats(self) -> Sequence[Format | BinaryFormat]:
        from collectors.seatbelt.formats import FORMATS

        return FORMATS

    def present(self) -> bool:
        return sys.platform == "darwin"

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        from collectors.seatbelt.show import Slicer

        horizon, kept = self._horizon(), []
        for start, end in ledger.uncovered(window):
            if start < horizon:
                lost = Span(start, min(end, horizon))
                gap = Gap(self.name, f"rotated:{start}", *lost, "macOS no longer has this log")
                yield Batch(gaps=[gap], covered=[lost])
            if end > horizon:
                kept.append(Span(max(start, horizon), end))
        yield from Slicer(self.command, self.limit, ledger).read(kept)

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> Iterator[Batch]:
        from collectors.seatbelt.stream import stream

        for batch in stream(self.command, stop):
            if batch.gaps:
                # `log show` has what the stream dropped, or records a gap of its own.
                batch.gaps = []
                changed()
            yield batch

    def canary(self) -> Canary:
        from collectors.seatbelt.canary import SeatbeltCanary

        return SeatbeltCanary(self.command, self.limit)

    def _horizon(self) -> float:
        """When the oldest kept file of the log began, if older ones were rotated away."""
        try:
            oldest = min(self.archive.glob("*.tracev3"))
            if int(oldest.stem, 16) <= 1:
                return 0
            status = os.stat(oldest)
        except (OSError, ValueError):
            return 0
        return float(getattr(status, "st_birthtime", status.st_mtime))
