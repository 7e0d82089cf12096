"""Tell whether this process is itself inside a sandbox."""

import os
import sys


def confinement() -> str | None:
    """The sign of it, if there is one."""
    if os.environ.get("SANDBOX_RUNTIME") == "1":
        return "SANDBOX_RUNTIME=1"
    return _seatbelt() if sys.platform == "darwin" else _bubblewrap()


def _seatbelt() -> str | None:
    import ctypes

    try:
        check = ctypes.CDLL("/usr/lib/libSystem.B.dylib").sandbox_check
    except (OSError, AttributeError):
        return None
    return "sandbox_check returned 1" if check(os.getpid(), None, 0) == 1 else None


def _bubblewrap() -> str | None:
    if "NoNewPrivs:\t1" not in _read("/proc/self/status"):
        return None
    if _read("/proc/self/uid_map").split()[2:] == ["1"]:
        return "NoNewPrivs in a one-user namespace"
    # Run by root, or installed setuid, bubblewrap needs no user namespace.
    pid = str(os.getppid())
    while pid != "0" and (status := _read(f"/proc/{pid}/status")):
        if status.startswith("Name:\tbwrap\n"):
            return "started by bwrap"
        pid = status.partition("\nPPid:\t")[2].partition("\n")[0] or "0"
    return None


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
