"""Read a span out of the journal, and tell what the journal cannot have."""

import re
import time
from collections.abc import Iterator
from pathlib import Path

from collectors.audit import entries, journal_access, machine
from collectors.audit.joiner import UNFINISHED, Joiner
from collectors.audit.journal_access import KERNEL
from collectors.audit.records import time_of
from collectors.process import ToolError
from collectors.records import Batch, Gap, Span

SOURCE = "journald"
# A record is stamped when its call begins and arrives later, so a past window is read beyond.
LATE = 5
SETTLE = 0.25


class Reader:
    """No `directory` is this machine's own journal."""

    def __init__(self, directory: Path | None, limit: float) -> None:
        self.directory = directory
        self.access = journal_access.best([str(directory)] if directory else [], limit)

    def messages(self, start: float) -> Iterator[str]:
        return (str(entry.message) for entry in self.access.entries(KERNEL, start))

    def bypassed_by_auditd(self, audit_log: Path, window: Span) -> bool:
        """While auditd runs, the kernel log gets no records and the audit socket may be off."""
        active = _last_written(audit_log)
        if active is None or active < window.start:
            active = None if self.directory else machine.auditd_started()
        if active is None:
            return False
        heard = self.access.newest(("_TRANSPORT=audit",))
        return heard is None or heard.time < active - 60

    def read(self, span: Span, covers: bool) -> Iterator[Batch]:
        now, joiner = time.time(), Joiner(SOURCE)
        end = min(span.end + LATE, now)
        for count, entry in enumerate(self._arrivals(span.start, end), 1):
            entries.add(joiner, entry)
            if count % entries.BATCH == 0:
                yield joiner.take()
        unsettled = joiner.flush(lambda event: time_of(event) > end - UNFINISHED)
        batch = joiner.take()
        settled = min(span.end, now - SETTLE, *map(time_of, unsettled))
        if covers and settled > span.start:
            batch.covered.append(Span(span.start, settled))
        if now - span.start > LATE:
            batch.gaps += self._before_oldest(span)
        yield batch

    def _arrivals(self, start: float, end: float) -> Iterator[entries.Entry]:
        """An entry from a clock that ran ahead can be followed by some that are in the span."""
        previous, last = None, None
        for entry in self.access.entries(KERNEL, start):
            if end < entry.time <= time.time():
                last = last or self.access.newest(KERNEL, until=end)
                if last is None or last.time < start or last.received == previous:
                    return
            elif entry.time <= end:
                previous = entry.received
            yield entry

    def _before_oldest(self, span: Span) -> list[Gap]:
        oldest = self.access.oldest()
        if oldest is None:
            # Both ways to read pass over a damaged file without an error.
            raise ToolError("the journal is empty or damaged")
        if oldest.time <= span.start:
            return []
        sequence = re.search(r";i=([0-9a-f]+);", oldest.cursor or "")
        if sequence and int(sequence[1], 16) > 1:
            reason = "the journal has been rotated away"
        elif self._is_volatile() and machine.booted() > span.start:
            reason = "the journal is not kept across boots"
        else:
            return []
        end = min(oldest.time, span.end)
        return [Gap(SOURCE, f"rotated:{span.start}", span.start, end, reason)]

    def _is_volatile(self) -> bool:
        return not self.directory and not any(machine.PERSISTENT_JOURNAL.glob("*/*.journal"))


def _last_written(path: Path) -> float | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime if status.st_size else None
