"""Pick the denials out of audit.log, which is large and mostly about other things."""

import re

from collectors.audit.denials import TRIGGERS
from collectors.audit.joiner import Joiner
from collectors.audit.records import Record, parse_line

NEEDLES = (*(trigger.encode() for trigger in TRIGGERS), b"type=DAEMON_")
STAMP = re.compile(rb" msg=audit\(\d+\.\d+:\d+\)")
# How far from its trigger the other records of an event are looked for.
REACH = 1 << 16


class AuditLogParser:
    """Searches each block for the marks of a denial, and parses only the events with one."""

    def __init__(self, before: bytes = b"") -> None:
        """`before` was read earlier, and may hold the first records of an event."""
        self.joiner = Joiner("auditd")
        self.daemon: list[Record] = []
        self._tail = before
        self._wanted: dict[bytes, None] = {}

    @property
    def stopped(self) -> bool:
        return bool(self.daemon) and self.daemon[-1].type == "DAEMON_END"

    def awaits(self, event: str) -> bool:
        """Whether an event is so near the end that more of its records can follow."""
        return f" msg=audit({event})".encode() in self._wanted

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        carried, data = len(self._tail), self._tail + data
        hits = dict.fromkeys(self._wanted, carried)
        for needle in NEEDLES:
            at = data.find(needle, carried)
            while at >= 0:
                if stamp := STAMP.search(data, data.rfind(b"\n", 0, at) + 1, at + 60):
                    hits.setdefault(stamp[0], at)
                else:
                    self.joiner.lose(self.joiner.time, self.joiner.time, "a record is damaged")
                at = data.find(needle, data.find(b"\n", at) + 1 or len(data))
        self._wanted = {
            stamp: None
            for stamp, at in sorted(hits.items(), key=lambda hit: hit[1])
            if not self._gather(data, stamp, at) and at > len(data) - REACH
        }
        self._tail = (
            data[data.find(b"\n", max(len(data) - REACH, 0)) + 1 :] if len(data) > REACH else data
        )

    def _gather(self, data: bytes, stamp: bytes, trigger: int) -> bool:
        """Add the records around a trigger, and tell whether the event's last was among them."""
        line = data.rfind(b"\n", 0, trigger) + 1
        # A SYSCALL is the first record of its event unless a security module's came before,
        # which is a trigger itself.
        opens = data.startswith(b"type=SYSCALL", line)
        at = data.find(stamp, line if opens else max(trigger - REACH, 0), trigger + REACH)
        while at >= 0:
            end = data.find(b"\n", at) % (len(data) + 1)
            start = data.rfind(b"\n", 0, at) + 1
            record = parse_line(data[start:end].rstrip(b"\r").decode(errors="replace"))
            if record and record.type.startswith("DAEMON_"):
                if record.type in ("DAEMON_START", "DAEMON_END"):
                    self.daemon.append(record)
                return True
            if record:
                self.joiner.add(record)
                if record.type in ("PROCTITLE", "EOE", "SECCOMP"):
                    return True
            at = data.find(stamp, end, trigger + REACH)
        return False
