"""Run a program for an alert, and know that it succeeded even if the daemon died meanwhile."""

import fcntl
import json
import os
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from observer.errors import Refusal
from observer.sinks.alerts.outbox import Alert

# The shell outlives a killed daemon. It holds the receipt's lock, and writes the id on success.
WITH_RECEIPT = ("/bin/sh", "-c", '"$@" >/dev/null && printf %s "$0"')
# Any other variable, such as PYTHONPATH, could lead to code in a project.
PASSED_ON = (
    *("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "TZ"),
    *("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
)
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
# How long a program may go on once the daemon is told to stop.
GRACE = 3
STEP = 0.1


def run_once(
    argv: Sequence[str], alert: Alert, receipt: Path, timeout: float, stop: threading.Event
) -> None:
    """Raises a `Refusal` unless the program has taken the alert, now or earlier."""
    with receipt.open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if abs(time.time() - receipt.stat().st_mtime) > timeout:
                receipt.unlink()
            raise Refusal("the program that an earlier daemon started is still running") from None
        file.seek(0)
        if file.read() == alert.id.encode():
            return
        file.truncate(0)
        os.utime(receipt)
        _run(argv, alert, file, timeout, stop)


def _run(
    argv: Sequence[str], alert: Alert, receipt: IO[bytes], timeout: float, stop: threading.Event
) -> None:
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    # A file, unlike a pipe, cannot block us when the program does not read it.
    with tempfile.TemporaryFile(dir=os.path.dirname(receipt.name)) as payload:
        payload.write(json.dumps(alert.as_json()).encode() + b"\n")
        payload.seek(0)
        process = subprocess.Popen(
            [*WITH_RECEIPT, alert.id, *argv],
            stdin=payload,
            stdout=receipt,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=environment | {"PATH": SYSTEM_PATH},
            start_new_session=True,
        )
    if not _ends_in_time(process, timeout, stop):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        raise Refusal(f"{argv[0]} did not end in time")
    if process.returncode:
        raise Refusal(f"{argv[0]} exited with {process.returncode}")


def _ends_in_time(process: subprocess.Popen[bytes], timeout: float, stop: threading.Event) -> bool:
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(subprocess.TimeoutExpired):
            process.wait(STEP)
            return True
        if stop.is_set():
            deadline = min(deadline, time.monotonic() + GRACE)
    return False
