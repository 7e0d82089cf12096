"""Take the rows that cannot touch a window out of a block, before anything parses them.

Every time in a block is looked at, so the rows may be in any order.
"""

import math
import re
from collections.abc import Iterable, Iterator, Sequence

from collectors.records import Span
from collectors.source import Clock

# A clock may tell only the minute of a row.
SLACK = 60
# A block that touches the window is thinned in pieces of this size.
PIECE = 1 << 16
# How far from the end the last rows are looked for, at first.
TAIL = 1 << 11


def thinned(blocks: Iterator[bytes], clocks: Sequence[Clock], window: Span) -> Iterator[bytes]:
    """Blocks of whole lines that give the same rows and gaps in the window."""
    span = Span(window.start - SLACK, window.end + SLACK)
    kept, fault = b"", None
    try:
        for block in blocks:
            kept += _thin(block, clocks, span)
            # Each block costs a transaction, however little is left of it.
            if len(kept) > PIECE:
                yield kept
                kept = b""
    except Exception as error:
        # What was read before a file broke off still counts.
        fault = error
    if kept:
        yield kept
    if fault:
        raise fault


def _thin(block: bytes, clocks: Sequence[Clock], span: Span) -> bytes:
    clock = next((c for c in clocks if re.compile(c.row).search(block, 0, PIECE)), None)
    if clock is None:
        return block
    whole = memoryview(block)
    if ends := _ends(whole, clock, span):
        return b"".join(ends)
    kept: list[memoryview] = []
    for start in range(0, len(block), PIECE):
        piece = whole[start : start + PIECE]
        kept += _ends(piece, clock, span) or [piece]
    return b"".join(kept)


def _ends(data: memoryview, clock: Clock, span: Span) -> list[memoryview] | None:
    """The two ends of a text, if all the rows between them are on one side of the span.

    Each end keeps a whole row. So a loss is still dated by rows on the right side of the span, and
    what an edge cuts in two is joined as before.
    """
    row = re.compile(clock.row)
    first = row.search(data)
    second = first and row.search(data, first.end())
    if not first or not second:
        return None
    last = _last_two(data, row, second.end())
    if not last or not _on_one_side(clock.times(data[first.start() : last[1]], span), span):
        return None
    return [data[: second.start()], data[last[0] :]]


def _last_two(data: memoryview, row: re.Pattern[bytes], earliest: int) -> list[int] | None:
    for reach in (TAIL, 4 * TAIL, PIECE):
        starts = [found.start() for found in row.finditer(data, max(len(data) - reach, earliest))]
        if len(starts) > 1:
            return starts[-2:]
    return None


def _on_one_side(times: Iterable[float | None], span: Span) -> bool:
    """A loss between a row before the span and a row after it is a gap in it."""
    earliest, latest = math.inf, -math.inf
    for time in times:
        if not time:
            return False
        earliest, latest = min(earliest, time), max(latest, time)
        if earliest <= span.end and latest >= span.start:
            return False
    return True
