"""Tell the times of audit records without parsing them."""

import math
import re
from collections.abc import Iterator
from functools import lru_cache
from string import digits

from collectors.records import Span
from collectors.scanning import Scanner
from collectors.source import Clock

SECONDS = re.compile(rb"audit\((\d{1,12})\.")
STAMP = rb"audit\(\d{1,12}\.\d{1,6}:\d{1,12}\): "
# What counts in a syslog line with no stamp. The time of such a line depends on other lines.
UNSTAMPED = rb'\n(?!.*?%b).*(?:audit(?:\[\d+\])?: [A-Z]|apparmor="|audit_lost=)' % STAMP
# Every time from 2004 to the last that a kernel can tell has ten digits, so it sorts as text.
SORTED = Span(1_100_000_000, 9_999_999_999)
# One pass with more patterns than this takes longer than two with half as many.
PATTERNS_A_PASS = 32
# A span whose ends are rounded outwards takes half as many patterns, so that is tried first.
GRAINS = (100_000, 1)


@lru_cache(maxsize=8)
def _outside(first: int, last: int, with_short: bool) -> list[Scanner]:
    """They find the stamps that sort before one time or after another, by their first digits."""
    low, high = str(first), str(last)
    starts = [low[:at] + less for at, own in enumerate(low) for less in digits if less < own]
    starts += [high[:at] + more for at, own in enumerate(high) for more in digits if more > own]
    if with_short:
        starts.append(r"\d{1,9}\.")
    patterns = [rf"audit\({start}".encode() for start in starts]
    passes = math.ceil(len(patterns) / PATTERNS_A_PASS)
    return [Scanner(patterns[number::passes]) for number in range(passes)]


def time_apart(text: bytes | memoryview, span: Span) -> float | None:
    """The first time in a text, if that and all the others are on one side of the span."""
    first = SECONDS.search(text)
    time = int(first[1]) if first else 0
    for grain in GRAINS:
        start, end = int(span.start) // grain * grain, (int(span.end) // grain + 1) * grain
        if SORTED.start <= time < start <= SORTED.end:
            others = _outside(int(SORTED.start), start - 1, False)
        elif SORTED.start <= end <= time <= SORTED.end:
            # A clock that was never set gives short times, which may sort anywhere.
            others = _outside(end, int(SORTED.end), span.start < SORTED.start)
        else:
            continue
        if not any(scanner.finds(text) for scanner in others):
            return time
    return None


def _stamps(rows: memoryview, span: Span) -> Iterator[float | None]:
    yield time_apart(rows, span)


def _syslog_times(rows: memoryview, span: Span) -> Iterator[float | None]:
    yield time_apart(rows, span)
    if re.search(UNSTAMPED, rows):
        yield None


AUDIT_LOG = Clock(rb"\n.{0,300}? msg=%b" % STAMP, _stamps)
SYSLOG = Clock(rb"\n.{0,300}?%b" % STAMP, _syslog_times)
