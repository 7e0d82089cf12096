"""Arithmetic on stretches of time."""

import math

from collectors.records import Span


def up_to(start: float, end: float) -> Span:
    """A span has both its ends, and this one leaves `end` to the next."""
    return Span(start, math.nextafter(end, 0))


def joined(spans: list[Span]) -> list[Span]:
    """In order, with those that touch made one."""
    whole: list[Span] = []
    for start, end in sorted(spans):
        if whole and start <= whole[-1].end:
            whole[-1] = Span(whole[-1].start, max(end, whole[-1].end))
        else:
            whole.append(Span(start, end))
    return whole


def subtract(whole: Span, parts: list[Span]) -> list[Span]:
    """What is left of a span without the parts, which are in order."""
    left, reached = [], whole.start
    for start, end in parts:
        if start > reached and reached < whole.end:
            left.append(Span(reached, min(start, whole.end)))
        reached = max(reached, end)
    return [*left, Span(reached, whole.end)] if reached < whole.end else left
