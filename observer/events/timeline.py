"""Find the commands that were running at a moment."""

import math
from collections.abc import Iterator

from collectors.recent import remember
from collectors.records import RETRY, Command, Span
from observer.store.records import LONGEST_SILENCE, Records
from observer.window import DAY

# Kernel clocks are coarse, and a row can be stamped a little off the command that caused it.
TOLERANCE = 0.02
# Past this many at once, the oldest of those whose end is not on record is taken to have ended.
MAX_RUNNING = 32
REMEMBERED = 2000


class Timeline:
    """Holds only the commands around one moment, so it has to be asked in order of time."""

    def __init__(self, records: Records, span: Span) -> None:
        self._records = records
        self._coming = self._sandboxed(span)
        self._next: tuple[Command, float] | None = None
        self._running: list[tuple[Command, float]] = []
        self._idle_until = -math.inf
        self._calls: dict[str, Command] = {}

    def call(self, call: str, time: float | None) -> Command | None:
        known = self._calls.get(call)
        if known and time and known.start <= time <= (known.end or known.start):
            return known
        return self._records.command(call, time)

    def running(self, time: float) -> list[Command]:
        """Those that were, or may have been, in the sandbox."""
        if time < self._idle_until:
            return []
        self._advance(time)
        exactly = [command for command, end in self._running if command.start <= time <= end]
        return exactly or [command for command, _ in self._running]

    def _advance(self, time: float) -> None:
        running = [item for item in self._running if item[1] + TOLERANCE >= time]
        while item := self._next or next(self._coming, None):
            command, end = self._next = item
            if command.start - TOLERANCE > time:
                break
            self._next = None
            if end + TOLERANCE >= time:
                running.append(item)
                remember(self._calls, command.call, command, REMEMBERED)
            if len(running) > MAX_RUNNING:
                running.remove(next((r for r in running if r[0].end is None), running[0]))
        self._running = running
        if not running:
            self._idle_until = self._next[0].start - TOLERANCE if self._next else math.inf

    def _sandboxed(self, span: Span) -> Iterator[tuple[Command, float]]:
        for command in self._records.commands_beside_sightings(span):
            if command.sandboxing not in ("unsandboxed", "refused") and command.why != RETRY:
                yield command, min(command.end or self._likely_end(command), command.start + DAY)

    def _likely_end(self, command: Command) -> float:
        """With no end on record, it ran no longer than its session showed signs of life."""
        if command.sandboxing == "pending":
            return command.start + LONGEST_SILENCE
        return self._records.last_activity(command) + LONGEST_SILENCE
