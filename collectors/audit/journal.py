"""The `journald` source."""

import os
import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from collectors.audit.auditlog import LIMITS
from collectors.audit.canary import AuditCanary
from collectors.audit.machine import auditd_started, booted
from collectors.process import ToolError
from collectors.records import Batch, Gap, Ledger, Span, Unobservable
from collectors.source import BinaryFormat, Canary, Format, Source

if TYPE_CHECKING:
    from collectors.audit.journal_access import Access

PERSISTENT, VOLATILE = Path("/var/log/journal"), Path("/run/log/journal")
# A record is stamped when its call begins and arrives later, so a past window is read beyond.
LATE = 5
SETTLE = 0.25
UNFINISHED = 2
ACCESS = (
    "join the group that owns the journal (sudo usermod -aG systemd-journal $USER) and log in again"
)
ENABLE_SOCKET = (
    "let journald hear audit records (sudo systemctl enable --now systemd-journald-audit.socket)"
)


class Journal(Source):
    name = "journald"
    twin = "auditd"
    limits = LIMITS
    followable = True

    def __init__(self, directory: Path | None, audit_log: Path, limit: float) -> None:
        self.directory, self.audit_log, self.limit = directory, audit_log, limit

    def formats(self) -> Sequence[Format | BinaryFormat]:
        from collectors.audit import formats

        return formats.OF_JOURNAL

    def present(self) -> bool:
        try:
            return bool(self._files())
        except OSError:
            return True

    def access(self) -> "Access":
        from collectors.audit.journal_access import best

        return best([str(self.directory)] if self.directory else [], self.limit)

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        try:
            files = self._files()
            # Without permission, the library and journalctl both give nothing and no error.
            system = [path for path in files if not path.name.startswith("user-")]
            for path in system:
                with open(path, "rb"):
                    pass
            if not system:
                raise ToolError("there is no system journal")
        except FileNotFoundError:
            pass
        except (OSError, ToolError) as error:
            yield Unobservable(_cause(error), ACCESS)
            return
        try:
            access = self.access()
            bypassed = self._bypassed_by_auditd(access, window)
            for span in reversed(ledger.uncovered(window)):
                yield from self._read(access, span, covers=not bypassed)
        except (OSError, ToolError) as error:
            yield Unobservable(_cause(error), "check that `journalctl --system -n1` works for you")
            return
        if bypassed:
            yield Unobservable(
                "auditd takes the audit records, and the journal gets none", ENABLE_SOCKET
            )

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> Iterable[Batch]:
        self.access().follow(changed, stop)
        return ()

    def canary(self) -> Canary:
        from collectors.audit.journal_access import KERNEL

        def messages(span: Span) -> Iterator[str]:
            return (str(entry.message) for entry in self.access().entries(KERNEL, *span))

        return AuditCanary(messages)

    def _files(self) -> list[Path]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        tops = [self.directory] if self.directory else [PERSISTENT, VOLATILE]
        return [
            Path(directory, name)
            for top in tops
            for directory, _, names in os.walk(top, onerror=fail)
            for name in names
            if name.endswith((".journal", ".journal~"))
        ]

    def _bypassed_by_auditd(self, access: "Access", window: Span) -> bool:
        """While auditd runs, the kernel log gets no records and the audit socket may be off."""
        active = _last_written(self.audit_log)
        if active is None or active < window.start:
            active = None if self.directory else auditd_started()
        if active is None:
            return False
        heard = access.edge(("_TRANSPORT=audit",), newest=True)
        return heard is None or heard.time < active - 60

    def _read(self, access: "Access", span: Span, covers: bool) -> Iterator[Batch]:
        # Loading the parser takes time, and most commands never need it.
        from collectors.audit import entries, joiner, journal_access, records

        now, events = time.time(), joiner.Joiner(self.name)
        end = min(span.end + LATE, now)
        arrivals = access.entries(journal_access.KERNEL, span.start, journal_access.NO_END)
        for count, entry in enumerate(arrivals, 1):
            # An entry from a clock that ran ahead can be followed by some that are in the span.
            if end < entry.time <= time.time():
                break
            entries.add(events, entry)
            if count % entries.BATCH == 0:
                yield events.take()
        unsettled = events.flush(lambda event: records.time_of(event) > end - UNFINISHED)
        batch = events.take()
        settled = min(span.end, now - SETTLE, *map(records.time_of, unsettled))
        if covers and settled > span.start:
            batch.covered.append(Span(span.start, settled))
        if now - span.start > LATE:
            batch.gaps += self._before_oldest(access, span)
        yield batch

    def _before_oldest(self, access: "Access", span: Span) -> list[Gap]:
        oldest = access.edge((), newest=False)
        if oldest is None or oldest.time <= span.start:
            return []
        sequence = re.search(r";i=([0-9a-f]+);", oldest.cursor or "")
        if sequence and int(sequence[1], 16) > 1:
            reason = "the journal has been rotated away"
        elif (
            not self.directory and not any(PERSISTENT.glob("*/*.journal")) and booted() > span.start
        ):
            reason = "the journal is not kept across boots"
        else:
            return []
        end = min(oldest.time, span.end)
        return [Gap(self.name, f"rotated:{span.start}", span.start, end, reason)]


def _last_written(path: Path) -> float | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime if status.st_size else None


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
