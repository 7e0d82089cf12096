"""The `auditd` source."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from collectors.audit.canary import AuditCanary, last_lines
from collectors.records import Batch, Ledger, Span, Unobservable
from collectors.source import BinaryFormat, Canary, Format, Source, Watch

DEFAULT_LOG = Path("/var/log/audit/audit.log")
DAEMON_CONFIG = Path("/etc/audit/auditd.conf")
LIMITS = "bubblewrap's denials, unless `observer audit-rules` are loaded; refused hosts"
ACCESS = "set log_group in /etc/audit/auditd.conf to a group that you are in, and restart auditd"
MISSING = "start auditd, or set audit_log in config.toml to its log_file"


def configured_log() -> Path:
    try:
        match = re.search(r"(?m)^log_file\s*=\s*(\S+)", DAEMON_CONFIG.read_text(errors="replace"))
    except OSError:
        return DEFAULT_LOG
    return Path(match[1]) if match else DEFAULT_LOG


class AuditLog(Source):
    name = "auditd"
    twin = "journald"
    limits = LIMITS

    def __init__(self, path: Path) -> None:
        self.path = path

    def watches(self) -> list[Watch]:
        return [Watch(self.path.parent, glob.escape(self.path.name) + "*")]

    def canary(self) -> Canary:
        return AuditCanary(lambda _: last_lines(self.path))

    def formats(self) -> Sequence[Format | BinaryFormat]:
        from collectors.audit import formats

        return formats.OF_AUDITD

    def present(self) -> bool:
        try:
            os.lstat(self.path)
        except (FileNotFoundError, NotADirectoryError):
            return os.path.exists(f"{self.path}.1")
        except OSError:
            pass
        return True

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        # Loading the parser takes time, and most commands never need it.
        from collectors.audit import rotation

        try:
            yield from rotation.read(self.path, window, ledger)
        except OSError as error:
            remedy = ACCESS if isinstance(error, PermissionError) else MISSING
            yield Unobservable(f"{error.filename or self.path}: {error.strerror}", remedy)
