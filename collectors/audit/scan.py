"""Pick the denials out of audit.log, which is large and mostly about other things."""

import re

from collectors.audit.denials import EACCES, EBUSY, ENETUNREACH, EROFS
from collectors.audit.joiner import Joiner
from collectors.audit.records import Record, body_of, type_name

FAILED = b" success=no exit="
CODES = tuple(f"{code} ".encode() for code in (EROFS, EBUSY, ENETUNREACH, EACCES))
# One of these is in every event that can be a denial. Each costs a pass over the data, and a
# long one is found faster.
NEEDLES = (
    FAILED,
    b"AVC msg=audit(",
    b"type=SECCOMP msg=",
    b"type=LANDLOCK_ACCESS msg=",
    b"type=APPARMOR_DENIED msg=",
    b"type=UNKNOWN[",
    b"type=DAEMON_",
)
STAMP = re.compile(rb" msg=audit\(\d+\.\d+:\d+\)")
# How far from its trigger the other records of an event are looked for.
REACH = 1 << 16


class AuditLogParser:
    """Searches each block for the marks of a denial, and parses only the events with one."""

    def __init__(self) -> None:
        self.joiner = Joiner("auditd")
        self.daemon: list[Record] = []
        # Events that may go on in the next block, with how far before it they began.
        self._wanted: dict[bytes, int] = {}

    @property
    def stopped(self) -> bool:
        return bool(self.daemon) and self.daemon[-1].type == "DAEMON_END"

    def awaits(self, event: str) -> bool:
        """Whether an event is so near the end that more of its records can follow."""
        return f" msg=audit({event})".encode() in self._wanted

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        hits = self._wanted
        for needle in NEEDLES:
            at = data.find(needle)
            while at >= 0:
                if needle is FAILED and not data.startswith(CODES, at + len(FAILED)):
                    pass
                elif stamp := STAMP.search(data, data.rfind(b"\n", 0, at) + 1, at + 60):
                    hits[stamp[0]] = min(hits.get(stamp[0], at), at)
                else:
                    self.joiner.lose(self.joiner.time, self.joiner.time, "a record is damaged")
                at = data.find(needle, data.find(b"\n", at) + 1 or len(data))
        self._wanted = {
            stamp: at - len(data)
            for stamp, at in sorted(hits.items(), key=lambda hit: hit[1])
            if not self._gather(data, stamp, at) and at > len(data) - REACH
        }

    def _gather(self, data: bytes, stamp: bytes, trigger: int) -> bool:
        """Add the records from a trigger on, and tell whether the event's last was among them."""
        # Every event that can be a denial begins with a record that is a trigger.
        at = data.find(stamp, data.rfind(b"\n", 0, max(trigger, 0)) + 1, trigger + REACH)
        event = stamp[len(" msg=audit(") : -1].decode()
        while at >= 0:
            end = data.find(b"\n", at) % (len(data) + 1)
            kind = type_name(
                data[data.rfind(b"type=", 0, at) + len("type=") : at].decode(errors="replace")
            )
            if kind in ("PROCTITLE", "EOE"):
                # Its body is a command line, which can hold a secret and is of no use to us.
                self.joiner.add(Record(kind, event, ""))
                return True
            record = Record(
                kind, event, body_of(data[at + len(stamp) + 2 : end].decode(errors="replace"))
            )
            if kind.startswith("DAEMON_"):
                self.daemon += [record] if kind in ("DAEMON_START", "DAEMON_END") else []
                return True
            self.joiner.add(record)
            if kind == "SECCOMP":
                return True
            at = data.find(stamp, end, trigger + REACH)
        return False
