"""Keep a transcript's time, and the gaps in it."""

from datetime import datetime

from collectors.claude.sightings import SOURCE
from collectors.claude.state import State
from collectors.records import Gap


class Clock:
    def __init__(self, name: str, state: State, modified: float | None) -> None:
        """`modified` is the file's time, which bounds what has no time of its own."""
        self._name, self._state, self._modified = name, state, modified
        self._gaps: list[Gap] = []
        # The latest row's time as it is written. Most rows need none, so it is parsed on demand.
        self.stamp: str | None = None

    def now(self) -> float | None:
        if self.stamp:
            try:
                self._state.time = datetime.fromisoformat(self.stamp).timestamp()
            except (ValueError, OverflowError):
                self._state.damage = "a transcript row has a time that we cannot parse"
            self.stamp = None
        return self._state.time or self._modified

    def orient(self) -> None:
        """Call it at the first row with a time, and at the first after a loss."""
        before, now = self._state.time, self.now()
        self._state.born = self._state.born or now
        if self._state.damage:
            self._close_damage(before, now)
            self._state.time = now

    def lose(self, reason: str) -> None:
        """Note a loss. Its gap runs from the last row that was read to the next."""
        self.now()
        self._state.damage = reason

    def gap(self, key: str | None, reason: str, start: float | None = None) -> None:
        now = self.now()
        self._gaps.append(Gap(SOURCE, f"result:{key}:{now}", start or now, now, reason))

    def take(self) -> list[Gap]:
        self.now()
        if self._state.damage:
            self._close_damage(self._state.time, self._modified)
        gaps, self._gaps = self._gaps, []
        return gaps

    def _close_damage(self, *bounds: float | None) -> None:
        times = [time for time in bounds if time is not None]
        start, end = min(times, default=None), max(times, default=None)
        reason, self._state.damage = f"{self._state.damage} ({self._name})", None
        self._gaps.append(Gap(SOURCE, f"damage:{self._name}:{start}", start, end, reason))
