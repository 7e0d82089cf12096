"""Tell whether this process is itself inside an agent's sandbox."""

import os
import sys

# The kernel puts these in every network namespace, where they lead nowhere.
IDLE_INTERFACES = {
    *("lo", "tunl0", "sit0", "gre0", "gretap0", "erspan0"),
    *("ip_vti0", "ip6_vti0", "ip6tnl0", "ip6gre0"),
}


def confinement() -> str | None:
    """The sign of it, if there is one."""
    if os.environ.get("SANDBOX_RUNTIME") == "1":
        return "SANDBOX_RUNTIME=1"
    # Codex's variables are the same in the commands that it runs outside its sandbox.
    if _read("/proc/1/cmdline").partition("\0")[0].endswith("codex-linux-sandbox"):
        return "codex-linux-sandbox is process 1"
    return _seatbelt() if sys.platform == "darwin" else _bubblewrap()


def _seatbelt() -> str | None:
    import ctypes

    try:
        check = ctypes.CDLL("/usr/lib/libSystem.B.dylib").sandbox_check
    except (OSError, AttributeError):
        return None
    return "sandbox_check returned 1" if check(os.getpid(), None, 0) == 1 else None


def _bubblewrap() -> str | None:
    """Flatpak and other containers use bubblewrap too, but leave the network and /var alone.

    A command can unset a variable. It cannot undo a mount or leave its network namespace.
    """
    if not _under_bubblewrap():
        return None
    if _is_read_only("/") and _is_read_only("/var"):
        return "bubblewrap, with the system read-only"
    if _is_cut_off():
        return "bubblewrap, with the network cut off"
    return None


def _under_bubblewrap() -> bool:
    if not _has_no_new_privileges("self"):
        return False
    if _read("/proc/self/uid_map").split()[2:] == ["1"]:
        return True
    # Run by root, or installed setuid, bubblewrap needs no user namespace.
    pid = "self"
    while pid != "0" and (status := _read(f"/proc/{pid}/status")):
        if status.startswith("Name:\tbwrap\n"):
            return True
        pid = status.partition("\nPPid:\t")[2].partition("\n")[0] or "0"
    return False


def _has_no_new_privileges(pid: str) -> bool:
    return "NoNewPrivs:\t1" in _read(f"/proc/{pid}/status")


def _is_read_only(path: str) -> bool:
    try:
        return bool(os.statvfs(path).f_flag & os.ST_RDONLY)
    except OSError:
        return False


def _is_cut_off() -> bool:
    rows = _read("/proc/self/net/dev").splitlines()[2:]
    if {row.partition(":")[0].strip() for row in rows} - IDLE_INTERFACES:
        return False
    # The machine itself may have no network. Then a first process that is not confined shares ours.
    try:
        shared = os.stat("/proc/1/net/dev").st_ino == os.stat("/proc/self/net/dev").st_ino
    except OSError:
        return True
    return not shared or _has_no_new_privileges("1")


def _read(path: str) -> str:
    try:
        with open(path, errors="replace") as file:
            return file.read()
    except OSError:
        return ""
