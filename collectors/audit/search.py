"""Choose the parts of the logs that can hold a span's records, without reading all of them.

A log is in the order of writing, which is the order of time only while nobody sets the clock.
So it is sampled: more closely towards its end, and wherever a time or a serial goes back.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from collectors.audit.clocks import time_apart
from collectors.audit.logfiles import SAMPLE, Log, stamps
from collectors.files import BLOCK
from collectors.records import Span

# A record is stamped when its call begins, so the file is in order only to within this.
DISORDER = 5
# Two samples are no further apart than a block, or than this share of what follows them.
SPACING = 1 / 8
# Every time is looked at in this much of the newest files. By default auditd keeps 8 MiB of five.
CHECKED_FILES, CHECKED_BYTES = 5, 64 << 20
CHECKED_AT_ONCE = 1 << 18


class Place(NamedTuple):
    log: int
    offset: int


class Point(NamedTuple):
    place: Place
    time: float
    serial: int


class Stretch(NamedTuple):
    start: Place
    end: Place


def end_of(logs: list[Log]) -> Place:
    """A place that no reading gets past, however the newest file grows."""
    return Place(len(logs), 0)


def stretches(logs: list[Log], span: Span, now: float) -> list[Stretch]:
    span = Span(span.start - DISORDER, span.end + DISORDER)
    points = [point for index in range(len(logs)) for point in _points(logs, index, span)]
    points.append(Point(end_of(logs), math.inf, 1 << 63))
    found: list[Stretch] = []
    for (a, b), written in zip(pairwise(points), _written(points, now), strict=True):
        if not (_overlap(written, span) or _suspect(a, b, span) or _strays(logs, a, b, span)):
            continue
        if found and a.place <= Place(found[-1].end.log, found[-1].end.offset + BLOCK):
            found[-1] = Stretch(found[-1].start, b.place)
        else:
            found.append(Stretch(a.place, b.place))
    return found


def _points(logs: list[Log], index: int, span: Span) -> Iterator[Point]:
    log = logs[index]
    if not (first := log.first or log.last):
        return
    start = Point(Place(index, 0), first.time, first.serial)
    yield start
    if not log.packing:
        last = log.last or first
        yield from _divide(log, start, Point(Place(index, log.size), last.time, last.serial), span)


def _divide(log: Log, a: Point, b: Point, span: Span) -> Iterator[Point]:
    """The samples after `a`, up to and with `b`."""
    size = b.place.offset - a.place.offset
    sparse = size > max(BLOCK, (log.size - b.place.offset) * SPACING)
    edge = a.time <= span.start <= b.time or a.time <= span.end <= b.time
    if size <= SAMPLE or not (sparse or edge or _goes_back(a, b)):
        yield b
        return
    place = Place(a.place.log, a.place.offset + size // 2)
    # The latest of several, since a call that waited long has an old time.
    latest = max(((s.time, s.serial) for s in stamps(log.read(place.offset, 4096))), default=None)
    middle = Point(place, *latest) if latest else a._replace(place=place)
    yield from _divide(log, a, middle, span)
    yield from _divide(log, middle, b, span)


def _goes_back(a: Point, b: Point) -> bool:
    """Serials start anew at a boot, which is when a clock is most often wrong."""
    return b.time < a.time - DISORDER or b.serial < a.serial


def _suspect(a: Point, b: Point, span: Span) -> bool:
    return _overlap(Span(a.time, b.time), span) or _goes_back(a, b)


def _overlap(one: Span, other: Span) -> bool:
    return one.start <= other.end and other.start <= one.end


def _written(points: list[Point], now: float) -> list[Span]:
    """When each piece between two points can have been written, whatever times it shows."""
    earliest, reached = [], 0.0
    for point in points:
        if point.time <= now:
            reached = max(reached, point.time)
        earliest.append(reached)
    latest, bound = [], math.inf
    for point, reached in zip(reversed(points), reversed(earliest), strict=True):
        if point.time >= reached - DISORDER:
            bound = point.time
        latest.append(bound)
    latest.reverse()
    return [Span(*bounds) for bounds in zip(earliest, latest[1:], strict=False)]


def _strays(logs: list[Log], a: Point, b: Point, span: Span) -> bool:
    """Whether a piece whose ends are outside the span may have a time in it all the same."""
    log, start = logs[a.place.log], a.place.offset
    if a.place.log < len(logs) - CHECKED_FILES:
        return False
    if log.packing:
        return log.modified >= span.start
    if a.place.log != b.place.log or start < log.size - CHECKED_BYTES:
        return False
    # The parts overlap, so that no time is cut in two.
    offsets = range(start, b.place.offset, CHECKED_AT_ONCE)
    parts = (log.read(at, min(b.place.offset - at, CHECKED_AT_ONCE) + 32) for at in offsets)
    return not all(time_apart(part, span) for part in parts)
