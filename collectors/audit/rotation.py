"""Read a window out of audit.log and its rotated predecessors."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import Struct

from collectors.audit import liveness, logfiles, machine, search
from collectors.audit.joiner import UNFINISHED
from collectors.audit.logfiles import SAMPLE, Log
from collectors.audit.scan import REACH, AuditLogParser
from collectors.audit.search import DISORDER, Place, Stretch
from collectors.audit.setbacks import Setbacks
from collectors.files import TOO_LONG, Block, Position, blocks, storable
from collectors.records import Batch, Cursor, Gap, Ledger, Span, Unobservable

SOURCE = "auditd"
# What the kernel records this early in a boot waits for auditd in its backlog.
BOOTING = 120


class Tail(Struct):
    """Where the newest file was left, and when."""

    inode: int
    position: Position
    time: float


def read(path: Path, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
    with logfiles.opened(path) as logs:
        now, newest = time.time(), logs[-1]
        if newest.packing or (newest.foreign and newest.size > SAMPLE / 16):
            yield Unobservable(f"{path} holds no audit records", liveness.NAME_THE_LOG)
            return
        yield from Rotation(logs, now).read(window, ledger)
        if newest.fault:
            yield Unobservable(f"{path}: {newest.fault}", "check that you can read it")
        elif silence := liveness.silence(logs, window, now):
            yield silence


class Rotation:
    """One reading of the files, which are oldest first."""

    def __init__(self, logs: list[Log], now: float) -> None:
        self.logs, self.now = logs, now
        self._offset = 0

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch]:
        saved = ledger.cursor("tail")
        tail = msgspec.json.decode(saved, type=Tail) if saved else None
        # The cursor does not depend on the clock, but far behind the window it would be a scan.
        if tail and window.start - 60 <= tail.time and window.end >= self.now - DISORDER:
            yield from self._resume(tail)
        yield from self._retry(window, ledger.stamps())
        for span in reversed(ledger.uncovered(window)):
            yield Batch(gaps=self._rotated_away(span))
            for stretch in search.stretches(self.logs, span, self.now):
                yield from self._scan(stretch, span)
            yield self._account_for(span, 0)

    def _resume(self, tail: Tail) -> Iterator[Batch]:
        span, offset = Span(min(tail.time, self.now), self.now), tail.position.offset
        for index, log in reversed(list(enumerate(self.logs))):
            if log.holds(tail.position) if offset else log.inode == tail.inode:
                yield from self._scan(Stretch(Place(index, offset), search.end_of(self.logs)), span)
                # At its very start, a file that was copied and emptied looks unchanged.
                if offset:
                    yield self._account_for(span, index)
                return
        starts = [log.first.time for log in self.logs if log.first]
        end = min((start for start in starts if start > tail.time), default=self.now)
        reason = "audit.log was rotated away or emptied before it was read"
        yield Batch(gaps=[Gap(SOURCE, f"rotated:{tail.time}", min(tail.time, end), end, reason)])

    def _retry(self, window: Span, failures: dict[str, str]) -> Iterator[Batch]:
        """Read all of a file that has changed since it could not be read, and close its gap."""
        for index, log in enumerate(self.logs):
            failure = _failure(log)
            if failures.get(failure.name) in (None, "", failure.stamp):
                continue
            yield from self._scan(Stretch(Place(index, 0), Place(index + 1, 0)), window)
            if log.foreign or log.fault:
                yield Batch(cursors=[failure])
            else:
                yield Batch(healed=[failure.name], cursors=[Cursor(failure.name, "", b"")])

    def _rotated_away(self, span: Span) -> list[Gap]:
        oldest = next((log for log in self.logs if log.head or log.fault), None)
        first = oldest.first if oldest else None
        if first is None or first.time <= span.start or first.type == b"DAEMON_START":
            return []
        if len(self.logs) == 1 and first.type != b"DAEMON_ROTATE":
            return []
        end, reason = min(first.time, span.end), "audit.log has been rotated away"
        return [Gap(SOURCE, f"rotated:{span.start}", span.start, end, reason)]

    def _account_for(self, span: Span, first: int) -> Batch:
        """What an unreadable file may hold stays uncovered, in case it is unpacked by hand."""
        batch, start = Batch(), span.start
        for index, log in enumerate(self.logs[first:-1], first):
            if not (log.foreign or log.fault):
                continue
            held = self._bounds(index)
            if held.end >= span.start:
                cause = log.fault or "it holds no audit records in a form that we know"
                reason = f"{storable(log.path.name)} cannot be read: {cause}"
                batch.cursors.append(failure := _failure(log))
                batch.gaps.append(Gap(SOURCE, failure.name, *held, reason))
                start = max(start, held.end)
        if start < span.end and not self.logs[-1].fault:
            batch.covered.append(Span(start, span.end))
        return batch

    def _bounds(self, index: int) -> Span:
        """When a file can have been written, going by the files around it."""
        before = [stamp.time for log in self.logs[: index + 1] if (stamp := log.first)]
        after = [stamp.time for log in self.logs[index + 1 :] if (stamp := log.first)]
        start = before[-1] if before else 0.0
        end = after[0] if after else self.now
        return Span(start, end) if start <= end else Span(end, self.now)

    def _scan(self, stretch: Stretch, span: Span) -> Iterator[Batch]:
        log = self.logs[stretch.start.log]
        offset = log.line_start(stretch.start.offset)
        before = self._before(stretch.start.log, offset)
        parser, setbacks = AuditLogParser(before, self.now), Setbacks(before, self.now)
        margin = 0
        for place, block in self._blocks(stretch.start.log, offset):
            if block.overlong:
                parser.joiner.lose(parser.joiner.time or span.start, span.end, TOO_LONG)
            setbacks.feed(block.data, parser.feed(block.data))
            yield setbacks.note(parser.joiner.take())
            # The last events of the stretch go on beyond it.
            if place >= stretch.end:
                margin += block.size
            if margin > REACH:
                break
        stopped_short = margin > REACH
        writing = stopped_short or time.time() - self._modified() < UNFINISHED
        unsettled = parser.joiner.flush(lambda event: writing and parser.awaits(event))
        batch = setbacks.note(parser.joiner.take())
        batch.gaps += setbacks.gaps(SOURCE) + _downtime(parser)
        if not stopped_short and not self.logs[-1].fault:
            tail = self._tail(again=bool(unsettled))
            batch.cursors.append(Cursor("tail", "", msgspec.json.encode(tail)))
        yield batch

    def _before(self, index: int, offset: int) -> bytes:
        """The lines that lead up to a place."""
        if offset == 0 and index > 0 and not self.logs[index - 1].packing:
            index, offset = index - 1, self.logs[index - 1].size
        return self.logs[index].read(offset - SAMPLE, min(offset, SAMPLE))

    def _blocks(self, first: int, offset: int) -> Iterator[tuple[Place, Block]]:
        """The finished lines from a place on, each block with its own place."""
        for index in range(first, len(self.logs)):
            log = self.logs[index]
            self._offset = offset if index == first else 0
            if log.file is None or (log.foreign and log is not self.logs[-1]):
                continue
            try:
                with log.stream(self._offset) as stream:
                    for block in blocks(stream):
                        # Nothing more will be added to a predecessor.
                        if block.finished or log is not self.logs[-1]:
                            yield Place(index, self._offset), block
                            self._offset += block.size
            except OSError as error:
                log.fail(error)

    def _modified(self) -> float:
        file = self.logs[-1].file
        assert file is not None
        return os.fstat(file.fileno()).st_mtime

    def _tail(self, again: bool) -> Tail:
        """What is still to be completed by later records is read again next time."""
        log, offset = self.logs[-1], self._offset
        if again and offset < REACH and len(self.logs) > 1 and self.logs[-2].last:
            log = self.logs[-2]
            offset = log.size
        if again:
            offset = log.line_start(max(offset - REACH, 0))
        assert log.file is not None
        return Tail(log.inode, Position.of(log.file, offset), self.now)


def _failure(log: Log) -> Cursor:
    """The state in which a file could not be read. Its name is the key of the file's gap."""
    return Cursor(f"unreadable:{log.inode}", f"{log.size}:{log.file is not None}", b"")


def _downtime(parser: AuditLogParser) -> list[Gap]:
    """Stretches in which the machine ran and auditd did not, whether it stopped or crashed."""
    gaps, booted = [], machine.booted()
    for event, (last, restarted) in parser.restarts.items():
        if last > booted or restarted > booted + BOOTING:
            start = min(max(last, booted), restarted)
            gaps.append(Gap(SOURCE, f"down:{event}", start, restarted, "auditd was not running"))
    return gaps
