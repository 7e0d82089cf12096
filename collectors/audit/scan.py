"""Pick the denials out of audit.log, which is large and mostly about other things."""

import re
from collections.abc import Iterator
from functools import lru_cache

from collectors.audit.denials import EACCES, EBUSY, ENETUNREACH, EROFS, READERS
from collectors.audit.joiner import Joiner
from collectors.audit.records import Record, body_of, time_of, type_name
from collectors.records import Batch, Span
from collectors.scanning import Scanner

CODES = tuple(f"exit={code} ".encode() for code in (EROFS, EBUSY, ENETUNREACH, EACCES))
# One of these is in every event that can be a denial: a rare text, and what has to follow it.
MARKS = (
    (b" success=no ", CODES),
    (b"AVC msg", (b"=audit(",)),
    (b"type=SECCOMP", (b" msg=",)),
    (b"type=LANDLOCK_ACCESS", (b" msg=",)),
    (b"type=APPARMOR_DENIED", (b" msg=",)),
    (b"type=UNKNOWN", (b"[",)),
    (b"type=DAEMON_START", (b"",)),
)
SCANNER = Scanner(rare for rare, _ in MARKS)
STAMP = re.compile(rb" msg=audit\((\d{1,12}\.\d+:\d+)\)")
TYPE = re.compile(rb"type=\S+")
TRIGGERS = {*READERS, "SYSCALL", "DAEMON_START"}
# How far from its trigger the other records of an event are looked for.
REACH = 1 << 16
# How far from a line its neighbours are looked for.
NEAR = 1 << 14
DAMAGED = "a record is damaged"


class AuditLogParser:
    """Searches each block for the marks of a denial, and parses only the events with one.

    `before` is the lines that lead up to the first block, and `now` the time of a live reading.
    """

    def __init__(self, before: bytes = b"", now: float | None = None) -> None:
        self.joiner = Joiner("auditd")
        # For each start of auditd: the event before it, and the times of both.
        self.restarts: dict[str, Span] = {}
        self._before, self._now = before, now
        # Events that may go on in the next block, with how far before it they began.
        self._wanted: dict[bytes, int] = {}
        # Damaged records that the next block's first record will date, by the times before them.
        self._lost: list[list[float]] = []

    def awaits(self, event: str) -> bool:
        """Whether an event is so near the end that more of its records can follow."""
        return f" msg=audit({event})".encode() in self._wanted

    def feed(self, data: bytes) -> set[str]:
        """Read whole lines, and name the events among them that may be denials."""
        if self._lost:
            self._date_losses(STAMP.search(data, 0, NEAR))
        hits = self._wanted
        for at in _marks(data):
            line = data.rfind(b"\n", 0, at) + 1
            if stamp := STAMP.search(data, line, min(at + 60, _line_end(data, at))):
                hits[stamp[0]] = min(hits.get(stamp[0], at), at)
            else:
                self._lose(data, line)
        self._wanted = {}
        for event, at in sorted(hits.items(), key=lambda hit: hit[1]):
            complete = self._gather(data, event, at)
            if not complete and at > len(data) - REACH:
                self._wanted[event] = at - len(data)
        self._before = data[-NEAR:] or self._before
        return set(map(_event, hits))

    def close(self) -> Batch:
        """What is left at the end of a saved file."""
        self._date_losses(None)
        self.joiner.flush()
        return self.joiner.take()

    def _previous(self, data: bytes, line: int) -> str | None:
        """The event of the last record before a line."""
        events = STAMP.findall(data, max(line - NEAR, 0), line) or STAMP.findall(self._before)
        return str(events[-1].decode()) if events else None

    def _lose(self, data: bytes, line: int) -> None:
        """A record without its time is from between those around it."""
        previous, following = self._previous(data, line), STAMP.search(data, line, line + NEAR)
        self._lost.append([time_of(previous)] if previous else [])
        if following or self._now or line + NEAR < len(data):
            self._date_losses(following)

    def _date_losses(self, following: re.Match[bytes] | None) -> None:
        after = time_of(following[1].decode()) if following else self._now
        for times in self._lost:
            if after is not None:
                times.append(after)
            self.joiner.lose(min(times, default=None), max(times, default=None), DAMAGED)
        self._lost = []

    def _gather(self, data: bytes, stamp: bytes, trigger: int) -> bool:
        """Add the records from a trigger on, and tell whether the event's last was among them."""
        # Every event that can be a denial begins with a record that is a trigger.
        end, limit = data.rfind(b"\n", 0, max(trigger, 0)) + 1, trigger + REACH
        event, skipped = _event(stamp), len(stamp) + len(": ")
        while (at := data.find(stamp, end, limit)) >= 0:
            kind = _kind(data[data.rfind(b"type=", 0, at) : at])
            if kind in ("PROCTITLE", "EOE"):
                # Its body is a command line, which can hold a secret and is of no use to us.
                self.joiner.close(event)
                return True
            if kind == "DAEMON_START":
                if previous := self._previous(data, at):
                    self.restarts[previous] = Span(time_of(previous), time_of(event))
                return True
            end = _line_end(data, at)
            body = data[at + skipped : end].decode("utf-8", "replace")
            self.joiner.add(Record(kind, event, body_of(body)))
            if kind == "SECCOMP":
                return True
        return False


def _marks(data: bytes) -> Iterator[int]:
    """Where the records are that can begin a denial. One of an unfamiliar type cannot."""
    line_end = 0
    for number, end in SCANNER.matches(data):
        rare, following = MARKS[number]
        at = end - len(rare)
        if at < line_end or not data.startswith(following, end):
            continue
        word = TYPE.match(data, at)
        if not word or _kind(word[0]) in TRIGGERS:
            line_end = _line_end(data, at)
            yield at


@lru_cache(maxsize=256)
def _kind(field: bytes) -> str:
    return type_name(field.removeprefix(b"type=").decode(errors="replace"))


def _line_end(data: bytes, at: int) -> int:
    end = data.find(b"\n", at)
    return len(data) if end < 0 else end


def _event(stamp: bytes) -> str:
    return stamp[len(" msg=audit(") : -1].decode()
