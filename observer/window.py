"""The stretch of time that a query is about."""

import re
import time
from collections.abc import Callable
from datetime import UTC, datetime

from msgspec import Struct

from collectors.records import Span

UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
DAY = UNITS["d"]
FOREVER = 2.0**37


class Window(Struct, frozen=True):
    """With no `until`, it has no end: a row stamped by a clock that runs ahead still shows."""

    label: str
    start: float
    until: float | None = None

    @property
    def span(self) -> Span:
        """What to show."""
        return Span(self.start, FOREVER if self.until is None else self.until)

    @property
    def elapsed(self) -> Span:
        """What can be read by now."""
        return Span(self.start, min(self.span.end, time.time()))

    @property
    def phrase(self) -> str:
        if self == EVERYTHING:
            return "in the given evidence"
        return f"in the last {self.label}" if self.label[-1] in UNITS else self.label


EVERYTHING = Window("all", 0)


def duration(text: str) -> float:
    if not re.fullmatch(r"(?:\d{1,9}(?:\.\d+)?[smhdw])+", text):
        raise ValueError(f"{text!r} is not a duration such as 90s, 15m, 2h, 7d or 1h30m")
    parts = re.findall(r"([\d.]+)(\w)", text)
    seconds = sum(float(number) * UNITS[unit] for number, unit in parts)
    if seconds <= 0:
        raise ValueError("a window of no length would see nothing")
    return seconds


def moment(text: str) -> float:
    """An ISO 8601 time, local unless it names a zone, or a duration back from now."""
    try:
        return datetime.fromisoformat(text).timestamp()
    except (ValueError, OverflowError):
        pass
    try:
        return time.time() - duration(text)
    except ValueError:
        raise ValueError(f"{text!r} is not a time such as 2027-01-02T09:30 or 2h") from None


def last(length: str) -> Window:
    return Window(length, max(time.time() - duration(length), 0))


def between(start: float, until: float | None) -> Window:
    if until is None:
        return Window(f"since {local(start)}", start)
    label = f"from {local(start)} to {local(until)}" if start else f"until {local(until)}"
    return Window(label, start, until)


def choose(length: str | None, since: str | None, until: str | None, default: Window) -> Window:
    if length and since:
        raise ValueError("give --window or --since, not both")
    if length:
        _option("--window", duration, length)
    if not (since or until):
        return last(length) if length else default
    end = _option("--until", moment, until) if until else None
    if since:
        start = max(_option("--since", moment, since), 0)
    elif length or default.label[-1] in UNITS:
        start = max((end or 0) - duration(length or default.label), 0)
    else:
        start = default.start
    if start >= min(FOREVER if end is None else end, time.time()):
        raise ValueError("the window is empty: it starts in the future, or ends before it starts")
    return between(start, end)


def _option(name: str, parse: Callable[[str], float], text: str) -> float:
    try:
        return parse(text)
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def iso(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    stamp = datetime.fromtimestamp(min(max(seconds, 0), FOREVER), UTC)
    return stamp.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local(seconds: float | None, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return "unknown" if seconds is None else time.strftime(form, time.localtime(seconds))
