"""Join interleaved audit records into events."""

import math
from collections.abc import Callable, Collection
from functools import partial

from collectors.audit import denials
from collectors.audit.records import SUPPRESSED, Record, number, time_of
from collectors.records import Batch, Gap
from collectors.source import Deferred

# Events interleave over some 60 lines, and a log has no end marker.
OPEN_EVENTS = 512
# The kernel's rate limit covers this many seconds from the first line that it let through.
RATE_WINDOW = 5
# More records of an event can come for this many seconds.
UNFINISHED = 2
RATE_LIMITED = "the kernel log dropped audit records at its rate limit"
KERNEL_LOST = "the kernel lost audit records"


class Joiner:
    """Takes records in the order of the log. Both routes share it, and so their keys agree.

    `unlimited` says that records also come by the journal's audit socket, which has no rate limit.
    """

    def __init__(self, source: str) -> None:
        self.source = source
        self.time: float | None = None
        # The records of each event, as an ordered set.
        self._open: dict[str, dict[Record, None]] = {}
        self.unlimited = False
        self._limited: list[Gap] = []
        self._gaps: list[Gap] = []
        self._closed: list[tuple[str, list[Record]]] = []

    def add(self, record: Record) -> None:
        records = self._open.get(record.event)
        if records is None:
            self._open[record.event] = {record: None}
            self.time = time_of(record.event) or self.time
            if len(self._open) > OPEN_EVENTS:
                self.close(next(iter(self._open)))
        else:
            # The journal holds each record twice when auditd is not running.
            records[record] = None

    def is_open(self, event: str) -> bool:
        return event in self._open

    def note(self, line: str, time: float | None = None) -> bool:
        """Take a kernel line that is no record. It may say that records were dropped."""
        if not (match := SUPPRESSED.search(line)):
            return False
        start = self.time or time
        end = start and min(start + RATE_WINDOW, time or math.inf)
        if match[1]:
            self._limited.append(Gap(self.source, f"lost:{start}:{end}", start, end, RATE_LIMITED))
            return True
        # An overflow can come at any time after the last record that got through.
        if start and time:
            start, end = min(start, time), max(start, time)
        gap = Gap(self.source, f"kernel:{start}:{end}", start, end, KERNEL_LOST, everywhere=True)
        self._gaps.append(gap)
        return True

    def lose(self, start: float | None, end: float | None, reason: str) -> None:
        self._gaps.append(Gap(self.source, f"lost:{start}:{end}", start, end, reason))

    def take(self) -> Batch:
        """What the events that have been closed so far came to."""
        return self.defer()()

    def defer(self) -> Deferred:
        """The same, with the events still to be interpreted."""
        closed, gaps = self._closed, self._gaps
        if not self.unlimited:
            gaps += self._limited
        self._closed, self._gaps, self._limited = [], [], []
        return partial(_interpret, self.source, closed, gaps)

    def flush(self, may_grow: Callable[[str], bool] = lambda event: False) -> list[str]:
        """Close every event, but drop and name those whose records may still be coming."""
        unsettled = []
        for event, records in list(self._open.items()):
            if may_grow(event) and not _complete(records):
                unsettled.append(event)
                del self._open[event]
            else:
                self.close(event)
        return unsettled

    def close(self, event: str) -> None:
        """No more of its records will come."""
        records = self._open.pop(event, ())
        for record in records:
            if record.type in denials.READERS or " success=no " in record.body:
                self._closed.append((event, list(records)))
                return


def _interpret(source: str, events: list[tuple[str, list[Record]]], gaps: list[Gap]) -> Batch:
    batch = Batch(gaps=gaps)
    for event, records in events:
        batch.sightings += denials.sightings(source, event, time_of(event) or None, records)
    return batch


def _complete(records: Collection[Record]) -> bool:
    """Whether all that we read of an event is there. An AppArmor or seccomp record is enough."""
    types = [record.type for record in records]
    if "PROCTITLE" in types or "EOE" in types or "SOCKADDR" in types:
        return True
    call = next((record for record in records if record.type == "SYSCALL"), None)
    if call is None:
        return "LANDLOCK_ACCESS" not in types
    return "AVC" in types or 0 < (number(call.fields().get("items")) or 0) <= types.count("PATH")
