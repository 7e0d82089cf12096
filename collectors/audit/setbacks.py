"""Notice denials that were stamped while the clock was behind, since no window would show them."""

import re
from itertools import groupby

from msgspec import Struct

from collectors.audit.records import time_of
from collectors.audit.scan import STAMP
from collectors.records import Batch, Gap

SECONDS = re.compile(rb" msg=audit\((\d{1,12})\.")
# A call that waited is stamped when it began, which is no sign of a wrong clock.
WAITING = 60
REASON = "the clock was set back, so a denial has a wrong time"


class Setback(Struct):
    """The records between two right times. `denial` is the key of one among them."""

    start: float
    end: float
    denial: str | None = None


class Setbacks:
    """Follows the latest time so far. One in the future is wrong itself, and is passed over."""

    def __init__(self, before: bytes, now: float) -> None:
        self._now = now
        times = map(float, SECONDS.findall(before))
        self._reached = max((time for time in times if time <= now), default=0.0)
        self._current: Setback | None = None
        self._events: dict[str, Setback] = {}
        self._found: list[Setback] = []

    def feed(self, data: bytes, candidates: set[str]) -> None:
        """Take whole lines, with those of their events that may be denials."""
        times = [int(time) for time, _ in groupby(SECONDS.findall(data))]
        if not times:
            return
        steady = times == sorted(times) and self._reached - WAITING <= times[0]
        if steady and times[-1] <= self._now and not self._current:
            self._reached = max(self._reached, times[-1])
            return
        for event in dict.fromkeys(map(bytes.decode, STAMP.findall(data))):
            self._step(event, event in candidates)

    def _step(self, event: str, candidate: bool) -> None:
        time = time_of(event)
        if time < self._reached - WAITING:
            self._current = self._current or Setback(self._reached, self._now)
            if candidate:
                self._events[event] = self._current
        elif self._reached <= time <= self._now:
            if self._current:
                self._current.end = time
            self._reached, self._current = time, None

    def note(self, batch: Batch) -> Batch:
        """Learn which of the candidates are denials, and hand the batch on."""
        for sighting in batch.sightings:
            setback = self._events.pop(sighting.key, None)
            if setback and not setback.denial:
                setback.denial = sighting.key
                self._found.append(setback)
        return batch

    def gaps(self, source: str) -> list[Gap]:
        return [Gap(source, f"setback:{s.denial}", s.start, s.end, REASON) for s in self._found]
