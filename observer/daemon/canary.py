"""Cause one denial on purpose, to prove that a kernel route delivers."""

import os
import secrets
import subprocess
import time
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Literal

from collectors.audit.auditlog import AuditLog
from collectors.audit.journal import Journal
from collectors.process import ToolError
from collectors.records import Source, Span
from collectors.seatbelt.source import UnifiedLog
from observer import locations
from observer.ingest import ingest
from observer.store import database, queries

Result = Literal["delivered", "silent", "impossible"]
PROFILE = '(version 1)(allow default)(deny file-read-data (literal (param "P")))'
PATIENCE = 5
TAIL = 8 << 20
MEANING: dict[tuple[bool, Result], str] = {
    (True, "delivered"): "delivered",
    (False, "delivered"): "delivered",
    (True, "silent"): "silent: a denial that we caused never reached the log",
    (False, "silent"): "silent, which proves nothing unless `observer audit-rules` are loaded",
    (True, "impossible"): "not possible: sandbox-exec did not refuse the read",
    (False, "impossible"): "not possible: nothing is refused to root",
}


def describe(source: Source, result: Result) -> str:
    return MEANING[isinstance(source, UnifiedLog), result]


def proves_blindness(source: Source, result: Result) -> bool:
    return isinstance(source, UnifiedLog) and result == "silent"


def sing(source: Source, pause: Callable[[float], object] = time.sleep) -> Result:
    """`pause` waits, and gives up on the canary by returning something true."""
    directory = Path(os.path.realpath(locations.make_private(locations.state_dir())))
    # Events with a name of this form are never counted.
    path, began = directory / f".observer-canary-{secrets.token_hex(8)}", time.time()
    path.touch(0o600 if isinstance(source, UnifiedLog) else 0)
    try:
        if not _refused(source, path):
            return "impossible"
    finally:
        path.unlink()
    for delay in (0.05, 0.2, 0.75, 1, PATIENCE - 2):
        if pause(delay):
            return "impossible"
        with suppress(OSError, ToolError):
            if _arrived(source, path.name, Span(began - 1, time.time())):
                return "delivered"
    return "silent"


def _refused(source: Source, path: Path) -> bool:
    if isinstance(source, UnifiedLog):
        tool = Path(source.command).with_name("sandbox-exec")
        argv = [str(tool), "-D", f"P={path}", "-p", PROFILE, "/bin/cat", str(path)]
        with suppress(OSError, subprocess.TimeoutExpired):
            said = subprocess.run(argv, capture_output=True, timeout=PATIENCE).stderr
            return said.startswith(b"cat: ")
        return False
    try:
        path.read_bytes()
    except PermissionError:
        return True
    return False


def _arrived(source: Source, name: str, span: Span) -> bool:
    # On Linux it is an ordinary permission error, which the parser drops: look for the record.
    spellings = (name, name.encode().hex().upper())
    if isinstance(source, AuditLog):
        with open(source.path, "rb") as log:
            log.seek(max(os.fstat(log.fileno()).st_size - TAIL, 0))
            return any(spelling.encode() in line for line in log for spelling in spellings)
    if isinstance(source, Journal):
        from collectors.audit.journal_access import KERNEL

        messages = (str(entry.message) for entry in source.access().entries(KERNEL, *span))
        return any(spelling in message for message in messages for spelling in spellings)
    with closing(database.open_throwaway()) as store:
        ingest(store, span, [source])
        return any(
            (s.target or "").endswith(name) for s in queries.sightings(store, source.name, span)
        )
