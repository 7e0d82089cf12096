"""The `journald` source."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from collectors.audit.auditlog import LIMITS
from collectors.audit.canary import AuditCanary
from collectors.audit.machine import PERSISTENT_JOURNAL, VOLATILE_JOURNAL
from collectors.records import Batch, Ledger, Span, Unobservable
from collectors.source import BinaryFormat, Canary, Format, Source

if TYPE_CHECKING:
    from collectors.audit.journal_reader import Reader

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

    def _reader(self) -> "Reader":
        # Loading the parser takes time, and most commands never need it.
        from collectors.audit.journal_reader import Reader

        return Reader(self.directory, self.limit)

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        from collectors.process import ToolError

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
            reader = self._reader()
            bypassed = reader.bypassed_by_auditd(self.audit_log, window)
            for span in reversed(ledger.uncovered(window)):
                yield from reader.read(span, covers=not bypassed)
        except (OSError, ToolError) as error:
            yield Unobservable(_cause(error), "check that `journalctl --system -n1` works for you")
            return
        if bypassed:
            yield Unobservable(
                "auditd takes the audit records, and the journal gets none", ENABLE_SOCKET
            )

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> Iterable[Batch]:
        self._reader().access.follow(changed, stop)
        return ()

    def canary(self) -> Canary:
        return AuditCanary(lambda span: self._reader().messages(span.start))

    def _files(self) -> list[Path]:
        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError):
                raise error

        tops = [self.directory] if self.directory else [PERSISTENT_JOURNAL, VOLATILE_JOURNAL]
        return [
            Path(directory, name)
            for top in tops
            for directory, _, names in os.walk(top, onerror=fail)
            for name in names
            if name.endswith((".journal", ".journal~"))
        ]


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)
