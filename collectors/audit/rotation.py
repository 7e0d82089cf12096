"""Read a window out of audit.log and its rotated predecessors, without scanning them."""

import errno
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path
from typing import IO, Self

import msgspec
from msgspec import Struct

from collectors.audit.auditlog import booted
from collectors.audit.records import time_of
from collectors.audit.scan import REACH, AuditLogParser
from collectors.files import TOO_LONG, Position, blocks, open_regular
from collectors.records import Batch, Cursor, Gap, Ledger, Span, Unobservable

SOURCE = "auditd"
TIME = re.compile(rb"type=(\S+) msg=audit\((\d{1,12}\.\d+):")
SAMPLE = 1 << 14
# A record is stamped when its call begins, so the file is in order only to within this.
DISORDER = 5
UNFINISHED = 2


class Tail(Struct):
    """Where the newest file was left, and when."""

    inode: int
    position: Position
    time: float


class Log:
    def __init__(self, file: IO[bytes]) -> None:
        status = os.fstat(file.fileno())
        self.file, self.inode, self.size = file, status.st_ino, status.st_size

    def sample(self, offset: int) -> list[tuple[bytes, float]]:
        data = os.pread(self.file.fileno(), SAMPLE, max(offset, 0))
        return [(kind, float(stamp)) for kind, stamp in TIME.findall(data)]

    def seek(self, moment: float) -> int:
        """An offset before which all records are older. Unsure means earlier."""
        low, high = 0, self.size
        while high - low > SAMPLE:
            middle = (low + high) // 2
            if max((stamp for _, stamp in self.sample(middle)), default=moment) < moment:
                low = middle
            else:
                high = middle
        return self.line_start(low)

    def line_start(self, offset: int) -> int:
        start = max(offset - REACH, 0)
        return start + os.pread(self.file.fileno(), offset - start, start).rfind(b"\n") + 1


class Rotation:
    """All the files, oldest first, held open so that a rotation cannot move them meanwhile."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.logs: list[Log] = []

    def __enter__(self) -> Self:
        for _ in range(20):
            self.__exit__()
            listed = self._listing()
            with suppress(FileNotFoundError):
                for name in listed:
                    self.logs.append(Log(open_regular(name)))
                opened = [log.inode for log in self.logs]
                if opened and opened == list(listed.values()) and listed == self._listing():
                    return self
            time.sleep(0.005)
        self.__exit__()
        raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), str(self.path))

    def __exit__(self, *_: object) -> None:
        while self.logs:
            self.logs.pop().file.close()

    def _listing(self) -> dict[Path, int]:
        numbered = re.compile(re.escape(self.path.name) + r"(?:\.(\d+))?")
        matches = filter(None, map(numbered.fullmatch, os.listdir(self.path.parent)))
        listed = {}
        for match in sorted(matches, key=lambda match: -int(match[1] or 0)):
            with suppress(FileNotFoundError):
                listed[self.path.parent / match[0]] = (self.path.parent / match[0]).stat().st_ino
        return listed

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        now, newest = time.time(), self.logs[-1]
        if newest.size > SAMPLE / 16 and not (
            newest.sample(0) or newest.sample(newest.size - SAMPLE)
        ):
            reason = f"{self.path} holds no audit records"
            yield Unobservable(reason, "set audit_log in config.toml to auditd's log_file")
            return
        saved = ledger.cursor(SOURCE, "tail")
        tail = msgspec.json.decode(saved, type=Tail) if saved else None
        # The cursor does not depend on the clock, but far behind the window it would be a scan.
        if tail and window.start - 60 <= tail.time and (window.end >= now - DISORDER):
            yield from self._resume(tail, now)
        for span in reversed(ledger.uncovered(SOURCE, window)):
            yield from self._search(span, now)
        last = newest.sample(newest.size - SAMPLE)[-1:]
        if last and last[0][0] == b"DAEMON_END" and last[0][1] < window.end:
            stopped = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(last[0][1]))
            yield Unobservable(
                f"auditd stopped at {stopped}", "start it: sudo service auditd start"
            )

    def _resume(self, tail: Tail, now: float) -> Iterator[Batch]:
        for index, log in enumerate(self.logs):
            offset = tail.position.offset
            if log.inode == tail.inode and Position.of(log.file, offset) == tail.position:
                yield from self._scan(index, offset, Span(min(tail.time, now), now), now)
                return
        starts = [first[1] for log in self.logs for first in log.sample(0)[:1]]
        end = min((start for start in starts if start > tail.time), default=now)
        reason = "audit.log was rotated away or emptied before it was read"
        yield Batch(gaps=[Gap(SOURCE, f"rotated:{tail.time}", min(tail.time, end), end, reason)])

    def _search(self, span: Span, now: float) -> Iterator[Batch]:
        index, moment = 0, span.start - DISORDER
        for candidate, log in enumerate(self.logs):
            if max((stamp for _, stamp in log.sample(0)[:8]), default=now) < moment:
                index = candidate
        first = self.logs[0].sample(0)[:1]
        rotated = len(self.logs) > 1 or (first and first[0][0] == b"DAEMON_ROTATE")
        if rotated and first and first[0][1] > span.start and first[0][0] != b"DAEMON_START":
            end, reason = min(first[0][1], span.end), "audit.log has been rotated away"
            yield Batch(gaps=[Gap(SOURCE, f"rotated:{span.start}", span.start, end, reason)])
        yield from self._scan(index, self.logs[index].seek(moment), span, now)

    def _scan(self, index: int, offset: int, span: Span, now: float) -> Iterator[Batch]:
        parser, past, start = AuditLogParser(), False, offset
        for log in self.logs[index:]:
            offset = log.file.seek(start)
            start = 0
            for block in blocks(log.file):
                if not block.finished:
                    break
                if block.overlong:
                    parser.joiner.lose(parser.joiner.time or span.start, span.end, TOO_LONG)
                parser.feed(block.data)
                offset += block.size
                yield parser.joiner.take()
                stamps = [float(stamp) for _, stamp in TIME.findall(block.data[-SAMPLE:])]
                if span.end < now - DISORDER and min(stamps, default=0) > span.end + DISORDER:
                    past = True
                    break
            if past:
                break
        writing = past or time.time() - os.fstat(log.file.fileno()).st_mtime < UNFINISHED
        unsettled = parser.joiner.flush(lambda event: writing and parser.awaits(event))
        batch = parser.joiner.take()
        batch.gaps += _downtime(parser)
        batch.covered.append(span)
        if not past:
            tail = self._tail(offset, bool(unsettled or parser.stopped), now)
            batch.cursors.append(Cursor("tail", "", msgspec.json.encode(tail)))
        yield batch

    def _tail(self, offset: int, again: bool, now: float) -> Tail:
        """What is still to be completed by later records is read again next time."""
        log = self.logs[-1]
        if again and offset < REACH and len(self.logs) > 1:
            log = self.logs[-2]
            offset = log.size
        if again:
            offset = log.line_start(max(offset - REACH, 0))
        return Tail(log.inode, Position.of(log.file, offset), now)


def _downtime(parser: AuditLogParser) -> list[Gap]:
    """Stretches in which the machine ran and auditd did not."""
    return [
        Gap(
            SOURCE,
            f"down:{end.event}",
            time_of(end.event),
            time_of(start.event),
            "auditd was not running",
        )
        for end, start in pairwise(parser.daemon)
        if (end.type, start.type) == ("DAEMON_END", "DAEMON_START")
        and time_of(end.event) > booted()
    ]
