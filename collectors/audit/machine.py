"""What both routes know of this machine: its boot, its audit daemon and its kernel's losses."""

import os
import time
from contextlib import suppress
from pathlib import Path

# Newer versions of auditd use the first.
PID_FILES = (Path("/run/audit/auditd.pid"), Path("/run/auditd.pid"))
# The reason of the one gap that audit.log and the journal always share.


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
