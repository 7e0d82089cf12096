"""Read the past with `log show`, in slices that it can finish and in bounded time."""

import math
import re
import time
from collections.abc import Iterator

from collectors.process import ToolError, ToolTimeout, stream
from collectors.records import Batch, Cursor, Gap, Ledger, Span, Unobservable
from collectors.seatbelt.formats import new_parser
from collectors.seatbelt.output import HEADER, SOURCE

# Some Macs log kernel rows with no sender. Anyone can fake both terms, so the parser checks too.
PREDICATE = 'sender == "Sandbox" OR subsystem == "com.apple.sandbox.reporting"'
# ~/.logrc can add options, so each one that matters is given.
OPTIONS = ["--style", "ndjson", "--color", "none", "--predicate", PREDICATE]
HARMLESS = rf"{HEADER}|log: warning: .*logarchive present but reading from"
# The seconds of the log that one call reads.
SHORTEST_SLICE, FIRST_SLICE, LONGEST_SLICE = 5, 1200, 86400
# A `log` that hung once is no reason for the next query to begin with less than this.
SHORTEST_FIRST_SLICE = 120
# No call begins after this many time limits, and none goes on for longer.
PATIENCE = 3
# Rows reach the archive a little late, so the newest seconds are read again next time.
SETTLE = 5
NO_ACCESS = "run observer in a terminal, outside any sandbox, from an administrator's account"
TOO_SLOW = "ask again, which goes on where this stopped, or raise tool_timeout in config.toml"
WARNED = "ask again later, or save the output of `log show` and read it with --from"


class ToolWarning(ToolError):
    """`log` ended well but warned, so its rows may not be all of the span."""


class Slicer:
    """The length of a slice follows the speed of `log`, and is kept for the next query."""

    def __init__(self, command: str, limit: float, ledger: Ledger) -> None:
        self.command, self.limit = command, limit
        self.length = max(int(ledger.cursor("slice") or FIRST_SLICE), SHORTEST_FIRST_SLICE)

    def read(self, spans: list[Span]) -> Iterator[Batch | Unobservable]:
        """The spans are in order, and the newest is read first."""
        left, deadline = list(spans), time.monotonic() + PATIENCE * self.limit
        warned, slow = None, f"{self.command} is slow"
        while left and time.monotonic() < deadline:
            start, end = left.pop()
            piece = Span(max(start, end - self.length), end)
            try:
                yield from self._slice(piece)
                end = piece.start
            except ToolWarning as warning:
                warned, end = Unobservable(str(warning), WARNED), piece.start
            except ToolTimeout as error:
                slow = str(error)
                yield self._resize((piece.end - piece.start) / 4)
            except ToolError as error:
                yield Unobservable(str(error), NO_ACCESS)
                return
            if end > start:
                left.append(Span(start, end))
        if left:
            minutes = math.ceil(sum(end - start for start, end in left) / 60)
            yield Unobservable(f"{slow}: {minutes:,} min of the log are not read yet", TOO_SLOW)
        elif warned:
            yield warned

    def _slice(self, span: Span) -> Iterator[Batch]:
        began, settled = time.monotonic(), time.time() - SETTLE
        yield from show(self.command, span, self.limit)
        took = time.monotonic() - began
        if span.start < settled:
            yield Batch(covered=[Span(span.start, min(span.end, settled))])
        # Aim at half the limit. Always try for more, since much of a call's cost can be fixed.
        growth = min(max(self.limit / 2 / took, 1.25), 8)
        if (longer := (span.end - span.start) * growth) > self.length:
            yield self._resize(longer)

    def _resize(self, length: float) -> Batch:
        self.length = math.ceil(min(max(length, SHORTEST_SLICE), LONGEST_SLICE))
        return Batch(cursors=[Cursor("slice", "", b"%d" % self.length)])


def show(command: str, span: Span, limit: float) -> Iterator[Batch]:
    """All the rows of a span, and perhaps others. Raises ToolError if some may be missing."""
    argv = [command, "show", *OPTIONS, "--loss", "--start", _stamp(math.floor(span.start))]
    try:
        yield from _call([*argv, "--end", _stamp(math.ceil(span.end))], span, limit)
    except ToolWarning as warning:
        # After an adjustment of the wall clock, it is --end that gives the wrong span.
        try:
            yield from _call(argv, span, limit)
        except ToolError as error:
            raise warning from error


def _call(argv: list[str], span: Span, limit: float) -> Iterator[Batch]:
    parser, printed, deadline = new_parser(), False, time.monotonic() + PATIENCE * limit
    said: list[str] = []
    for data in stream(argv, limit, stderr=said):
        printed = printed or bool(data.strip())
        yield parser.read(data)
        if time.monotonic() > deadline:
            raise ToolTimeout(f"{argv[0]} did not stop printing")
    batch = parser.read(b"", last=True)
    batch.gaps = [
        gap if gap.start else Gap(SOURCE, f"lost:{span}", *span, gap.reason) for gap in batch.gaps
    ]
    yield batch
    if parser.refusal or (printed and not parser.recognised):
        raise ToolError(parser.refusal or f"{argv[0]} printed rows of an unknown format")
    if warnings := [line for line in said if line.strip() and not re.match(HARMLESS, line)]:
        raise ToolWarning(f"{argv[0]} may have left rows out. It said: {warnings[0]}")


def _stamp(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S+0000", time.gmtime(seconds))
