"""Read audit records from dmesg, syslog and the text that `journalctl` prints."""

import re
import time
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from hashlib import blake2b

from msgspec import structs

from collectors.audit.joiner import Joiner
from collectors.audit.records import JOURNAL_TEXT, Record, number, parse_line, type_name
from collectors.recent import remember
from collectors.records import Batch, Sighting

ISO_TIME = re.compile(r"(?:\w{3} )?(\d{4}-\d\d-\d\d[T ][\d:.]+(?:[+-]\d\d:?\d\d|Z)?)")
SYSLOG_TIME = re.compile(r"(\w{3} +\d+ \d\d:\d\d:\d\d)(\.\d+)?")
REFUSALS = ("AVC", "USER_AVC", "SECCOMP", "LANDLOCK_ACCESS")
STAMP = re.compile(r"audit\((\d{9,10})\b")
OPEN_EVENTS = 64
# Equal rows are counted among at least this many different ones.
REMEMBERED = 50_000


class SyslogParser:
    """Some rows carry the kernel's time and serial, and some only the time of their line.

    Without auditd the journal has a record in both forms, and then the second is kept.
    """

    def __init__(self) -> None:
        self._numbered, self._unnumbered = Joiner("journald"), Joiner("journald")
        self._open: list[list[Record]] = []
        self._names = Names()
        self._stamp: float | None = None
        # The first body of each numbered event that is still here, or None once it has a twin.
        self._first_bodies: dict[str, str | None] = {}
        self._held: list[Sighting] = []
        self._bodies: set[str] = set()
        self._earlier_bodies: set[str] = set()

    def feed(self, text: str) -> Batch:
        """Read whole lines, and give what is settled."""
        if self._stamp is None and (stamp := STAMP.search(text)):
            self._stamp = float(stamp[1])
        for line in text.split("\n"):
            self._read(line)
        return self._take()

    def close(self) -> Batch:
        self._numbered.flush()
        self._unnumbered.flush()
        batch = self._take()
        batch.extend(self._take())
        return batch

    def _read(self, line: str) -> None:
        if stamp := STAMP.search(line):
            self._stamp = float(stamp[1])
        if record := parse_line(line):
            self._first_bodies.setdefault(record.event, record.body)
            self._numbered.add(record)
        elif "audit" in line and (match := JOURNAL_TEXT.search(line)):
            self._numbered.unlimited = True
            self._place(type_name(match[1]), line[match.end() :].rstrip(), line)
        elif (at := line.find('apparmor="')) >= 0:
            self._place("USER_AVC", line[at:].rstrip(), line)
        elif "audit" in line:
            self._numbered.note(line, line_time(line, self._stamp) if "lost" in line else None)

    def _take(self) -> Batch:
        """A numbered denial waits for one more block, in which its twin may be."""
        twins = self._bodies | self._earlier_bodies
        self._earlier_bodies, self._bodies = self._bodies, set()
        bodies = {e: None if body in twins else body for e, body in self._first_bodies.items()}
        batch = self._numbered.take()
        settled, self._held = self._held, batch.sightings
        batch.sightings = [s for s in settled if bodies[_event_of(s)] is not None]
        held = set(map(_event_of, self._held))
        self._first_bodies = {
            event: body
            for event, body in bodies.items()
            if event in held or self._numbered.is_open(event)
        }
        for sighting in self._unnumbered.take().sightings:
            # Styles of output differ in how precise the time is, so it is no part of the key.
            batch.sightings.append(structs.replace(sighting, key=sighting.key.partition(":")[2]))
        return batch

    def _place(self, kind: str, body: str, line: str) -> None:
        """With no serial to go by, a record joins the oldest event that is waiting for its kind."""
        records = next((event for event in self._open if _awaits(event, kind, body)), None)
        if records is None:
            if kind != "SYSCALL" and kind not in REFUSALS:
                return
            self._bodies.add(body)
            name = self._names.next(line_time(line, self._stamp) or 0, body)
            records = []
            self._open = [*self._open[-OPEN_EVENTS:], records]
        else:
            name = records[0].event
        records.append(Record(kind, name, body))
        self._unnumbered.add(records[-1])
        if kind in ("PROCTITLE", "SECCOMP", "USER_AVC"):
            self._open.remove(records)


class Names:
    """Names events that have no serial by what they say, so that two saved texts agree."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}
        self._second = 0

    def next(self, moment: float, body: str) -> str:
        # Where time goes back, one text was appended to another, and they may overlap.
        if 0 < moment < self._second - 1:
            self._counts.clear()
        self._second = int(moment) or self._second
        # The year is left out, since it may be a guess.
        said = time.strftime("%m-%d %H:%M:%S ", time.gmtime(moment)) + body
        digest = blake2b(said.encode(), digest_size=10).hexdigest()
        count = self._counts.get(digest, 0) + 1
        remember(self._counts, digest, count, 2 * REMEMBERED)
        return f"{moment:.3f}:{digest}-{count}"


def _event_of(sighting: Sighting) -> str:
    return sighting.key.partition("#")[0]


def _awaits(event: list[Record], kind: str, body: str) -> bool:
    types = [record.type for record in event]
    call = next((record.fields() for record in event if record.type == "SYSCALL"), None)
    if call is None:
        pid = event[0].fields().get("pid")
        return kind == "SYSCALL" and (pid is None or f" pid={pid} " in body)
    items, paths = number(call.get("items")) or 0, types.count("PATH")
    if kind == "PATH":
        return paths < items and body.startswith(f"item={paths} ")
    if kind == "PROCTITLE":
        return paths >= items
    if kind in types or kind in REFUSALS:
        return False
    # A call on a path has a working directory. Any other has records of other kinds.
    return kind == "CWD" if items > 0 else kind != "CWD"


def line_time(line: str, stamp: float | None) -> float | None:
    """The time at the start of a syslog line. `stamp` is that of a record on or near the line."""
    if match := ISO_TIME.match(line):
        with suppress(ValueError, OverflowError):
            return datetime.fromisoformat(match[1]).timestamp()
    match = SYSLOG_TIME.match(line)
    if not match:
        return None
    year = time.localtime(stamp).tm_year
    if stamp:
        # A file can run over New Year.
        times = _in_years(match[1], year - 1, year + 1)
        found = min(times, key=lambda moment: abs(moment - stamp), default=None)
    else:
        # Going back four years finds a 29 February.
        times = _in_years(match[1], year - 4, year)
        found = max((moment for moment in times if moment < time.time() + 86400), default=None)
    return found and found + float(match[2] or 0)


@lru_cache(maxsize=64)
def _in_years(day_and_time: str, first: int, last: int) -> list[float]:
    times: list[float] = []
    try:
        # Parsing is slow, so it is done once, in a year that has every day.
        parsed = datetime.strptime(f"2000 {day_and_time}", "%Y %b %d %H:%M:%S")
    except ValueError:
        return times
    for year in range(first, last + 1):
        with suppress(ValueError):
            times.append(parsed.replace(year=year).timestamp())
    return times
