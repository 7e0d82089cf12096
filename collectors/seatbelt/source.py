"""The `unified-log` source: a bounded, read-only `log show`."""

import math
import os
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from collectors.records import Batch, Gap, Ledger, Span, Unobservable

LOG = "/usr/bin/log"
ARCHIVE = Path("/var/db/diagnostics/Persist")
# Some Macs log kernel rows with no sender. Anyone can fake both terms, so the parser checks too.
PREDICATE = 'sender == "Sandbox" OR subsystem == "com.apple.sandbox.reporting"'
# ~/.logrc can add options, so each one that matters is given.
OPTIONS = ["--style", "ndjson", "--color", "none", "--predicate", PREDICATE]
# One call reads this much, so that a long window keeps what it got before a time-out.
SLICE = 6 * 3600
# Rows reach the archive a little late, so the newest seconds are read again next time.
SETTLE = 5
REMEDY = "run observer in a terminal, outside any sandbox, from an administrator's account"


class UnifiedLog:
    name = "unified-log"
    limits = "refused hosts; macOS also omits some denials, so counts are lower bounds"

    def __init__(self, command: str = LOG, limit: float = 30, archive: Path = ARCHIVE) -> None:
        self.command, self.limit, self.archive = command, limit, archive

    def present(self) -> bool:
        return sys.platform == "darwin"

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        from collectors.process import ToolError

        horizon = self._horizon()
        for start, end in reversed(ledger.uncovered(self.name, window)):
            try:
                while end > max(start, horizon):
                    yield from self._show(Span(max(start, horizon, end - SLICE), end))
                    end = max(start, horizon, end - SLICE)
            except ToolError as error:
                slow = "did not finish" in str(error)
                remedy = "try a shorter --window, or raise tool_timeout in config.toml"
                yield Unobservable(str(error), remedy if slow else REMEDY)
                return
            if end > start:
                gap = Gap(self.name, f"rotated:{start}", start, end, "macOS no longer has this log")
                yield Batch(gaps=[gap], covered=[Span(start, end)])

    def _show(self, span: Span) -> Iterator[Batch]:
        from collectors.process import ToolError, stream
        from collectors.seatbelt.rows import LogParser, to_batch

        settled = time.time() - SETTLE
        bounds = ["--start", _stamp(math.floor(span.start)), "--end", _stamp(math.ceil(span.end))]
        parser, printed = LogParser(), False
        for data in stream([self.command, "show", *OPTIONS, "--loss", *bounds], self.limit):
            printed = printed or bool(data.strip())
            yield to_batch(parser, parser.feed(data.decode(errors="replace")))
        batch = to_batch(parser, parser.close())
        batch.gaps = [
            gap if gap.start else Gap(self.name, f"lost:{span}", *span, gap.reason)
            for gap in batch.gaps
        ]
        yield batch
        if parser.refusal or (printed and not parser.recognised):
            raise ToolError(parser.refusal or f"{self.command} printed rows of an unknown format")
        if span.start < settled:
            yield Batch(covered=[Span(span.start, min(span.end, settled))])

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


def _stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S+0000", time.gmtime(seconds))
