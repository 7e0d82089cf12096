"""Read audit records from dmesg, syslog and the text that `journalctl` prints."""

import re
import time
from datetime import datetime

from collectors.audit.joiner import Joiner
from collectors.audit.records import JOURNAL_TEXT, Record, number, parse_line, type_name
from collectors.records import Batch

ISO_TIME = re.compile(r"(?:\w{3} )?(\d{4}-\d\d-\d\d[T ][\d:.]+(?:[+-]\d\d:?\d\d|Z)?)")
SYSLOG_TIME = re.compile(r"(\w{3} +\d+ \d\d:\d\d:\d\d)(\.\d+)?")
REFUSALS = ("AVC", "USER_AVC", "SECCOMP", "LANDLOCK_ACCESS")
OPEN_EVENTS = 64


class SyslogParser:
    def __init__(self) -> None:
        self._numbered, self._unnumbered = Joiner("journald"), Joiner("journald")
        self._open: list[list[Record]] = []
        self._count = 0
        self._first_bodies: dict[str, int] = {}
        self._bodies: set[int] = set()

    def feed(self, text: str) -> None:
        for line in text.split("\n"):
            if record := parse_line(line):
                self._first_bodies.setdefault(record.event, hash(record.body))
                self._numbered.add(record)
            elif "audit" in line and (match := JOURNAL_TEXT.search(line)):
                self._numbered.unlimited = True
                self._place(type_name(match[1]), line[match.end() :], line)
            elif (at := line.find('apparmor="')) >= 0:
                self._place("USER_AVC", line[at:], line)
            elif "audit" in line:
                self._numbered.note(line)

    def close(self) -> Batch:
        self._numbered.flush()
        self._unnumbered.flush()
        batch = self._numbered.take()
        # Without auditd the journal has each record twice, once with a serial and once without.
        batch.sightings = [
            sighting
            for sighting in batch.sightings
            if self._first_bodies[sighting.key.partition("#")[0]] not in self._bodies
        ]
        batch.extend(self._unnumbered.take())
        return batch

    def _place(self, kind: str, body: str, line: str) -> None:
        """With no serial to go by, a record joins the oldest event that is waiting for its kind."""
        records = next((event for event in self._open if _awaits(event, kind, body)), None)
        if records is None:
            if kind != "SYSCALL" and kind not in REFUSALS:
                return
            self._count += 1
            self._bodies.add(hash(body))
            name = f"{line_time(line) or 0:.3f}:{self._count}-{hash(body) & 0xFFFFFF}"
            records = []
            self._open = [*self._open[-OPEN_EVENTS:], records]
        else:
            name = records[0].event
        records.append(Record(kind, name, body))
        self._unnumbered.add(records[-1])
        if kind in ("PROCTITLE", "SECCOMP", "USER_AVC"):
            self._open.remove(records)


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
    return kind not in types and (kind == "CWD") == (items > 0) and kind not in REFUSALS


def line_time(line: str) -> float | None:
    """The time at the start of a syslog line. One with no year is the latest that is past."""
    if match := ISO_TIME.match(line):
        return _seconds(match[1], None)
    if match := SYSLOG_TIME.match(line):
        year = time.localtime().tm_year
        for back in range(5):
            found = _seconds(f"{year - back} {match[1]}", "%Y %b %d %H:%M:%S")
            if found and found < time.time() + 86400:
                return found + float(match[2] or 0)
    return None


def _seconds(stamp: str, form: str | None) -> float | None:
    try:
        return (
            datetime.strptime(stamp, form) if form else datetime.fromisoformat(stamp)
        ).timestamp()
    except (ValueError, OverflowError):
        return None
