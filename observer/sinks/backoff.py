"""Try again, ever more slowly."""

import time

MAX_BACKOFF = 60


class Backoff:
    def __init__(self, longest: float = MAX_BACKOFF) -> None:
        self._longest, self._delay = longest, 0.0
        self.due = 0.0

    def failed(self) -> float:
        self._delay = min(max(self._delay * 2, 1), self._longest)
        self.due = time.monotonic() + self._delay
        return self._delay

    def reset(self) -> None:
        self._delay = self.due = 0
