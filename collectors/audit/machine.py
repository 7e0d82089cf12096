"""What both routes know of this machine: its boot, its journal and its audit daemon."""

import os
import time
from contextlib import suppress
from pathlib import Path

PERSISTENT_JOURNAL, VOLATILE_JOURNAL = Path("/var/log/journal"), Path("/run/log/journal")
# Newer versions of auditd use the first.
PID_FILES = (Path("/run/audit/auditd.pid"), Path("/run/auditd.pid"))


def booted() -> float:
    clock = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
    return time.time() - time.clock_gettime(clock)


def auditd_started() -> float | None:
    """When auditd wrote its pid file. One that was killed leaves the file behind."""
    for path in PID_FILES:
        with suppress(OSError):
            return path.stat().st_mtime
    return None


def running_auditd_started() -> float | None:
    for path in PID_FILES:
        with suppress(OSError, ValueError):
            if is_auditd(int(path.read_text())):
                return path.stat().st_mtime
    return None


def is_auditd(pid: int) -> bool:
    with suppress(OSError):
        return Path(f"/proc/{pid}/comm").read_bytes() == b"auditd\n"
    # /proc can be mounted so as to hide other users' processes.
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError) as error:
        return isinstance(error, PermissionError)
    return False
