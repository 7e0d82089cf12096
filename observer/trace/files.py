"""Tell the sandbox's refusals of files from ordinary errors and from harmless probing."""

import os
import posixpath
import re
from enum import StrEnum

from collectors.causes import Cause
from collectors.paths import is_protected
from collectors.traced import Refused
from observer.trace.calls import Call, Process, flags, paths, unescape
from observer.trace.mounts import Mount, Mounts


class Harmless(StrEnum):
    BYTECODE = "Python's bytecode cache"
    PLACEHOLDER = "reads of the sandbox's placeholders"
    SSH_CONFIG = "the system's ssh configuration"
    NAME_CACHE = "the C library's name cache"
    MOVE = "renames between the sandbox's mounts (EXDEV), which most tools redo as copies"


NOISE = (
    (re.compile(r"/__pycache__(?:/|$)"), Harmless.BYTECODE),
    (re.compile(r"^/etc/ssh/ssh_config\.d(?:/|$)"), Harmless.SSH_CONFIG),
)
ERRORS = frozenset({"EROFS", "EBUSY", "EACCES", "EEXIST", "ENOENT", "ENOTDIR", "EXDEV"})
# These act on a symbolic link itself, not on what it points to.
ON_THE_NAME = ("unlink", "rmdir", "rename", "mkdir", "mknod", "link", "symlink")
CHANGES = (*ON_THE_NAME, "creat", "truncate")
WRITING = re.compile("O_WRONLY|O_RDWR|O_CREAT|W_OK")


def judge(call: Call, process: Process, mounts: Mounts) -> Refused | Harmless | None:
    if call.error is None and call.opened and call.name.startswith(("open", "creat")):
        return _judge_opened(call, process, mounts)
    if (path := masked_stat(call, process, mounts)) and not is_placeholder(path, mounts):
        # A program that asks first takes it for no file, and goes on without it.
        return _refusal(call, process, path, "hidden", writes=False)
    if call.error not in ERRORS:
        return None
    named = [_resolve(path, call) for path in paths(call, process)]
    if call.name.startswith(("link", "symlink")):
        named = named[-1:]
    if call.error == "EXDEV":
        devices = {mounts.holding(path).device for path in named}
        return Harmless.MOVE if len(named) == 2 and len(devices) == 1 else None
    writes = call.error == "EROFS" or _writes(call)
    for path in reversed(named):
        if not path.startswith("/"):
            return _refusal(call, process, path, "read-only") if call.error == "EROFS" else None
        mount = mounts.holding(path)
        if cause := _cause(call, path, mount, writes, mounts.is_carved_out(mount)):
            if not writes and is_placeholder(path, mounts):
                return Harmless.PLACEHOLDER
            return _refusal(call, process, path, cause, writes)
    return None


def masked_stat(call: Call, process: Process, mounts: Mounts) -> str | None:
    """The masked file that a call found to be a device."""
    if call.error or "S_IFCHR" not in call.arguments:
        return None
    named = (_resolve(path, call) for path in paths(call, process))
    return next((path for path in named if mounts.holding(path).role == "masked"), None)


def is_placeholder(path: str, mounts: Mounts) -> bool:
    """It hides nothing: it only keeps a protected name from being made."""
    mount = mounts.holding(path)
    return mount.role == "masked" and is_protected(path, None) and mounts.is_carved_out(mount)


def _judge_opened(call: Call, process: Process, mounts: Mounts) -> Refused | Harmless | None:
    """A hidden directory lists as empty and forgets what is written, all without an error."""
    path = unescape(call.opened or "")
    mount = mounts.holding(path) if path.startswith("/") else None
    if mount is None or mount.role not in ("emptied", "stand-in"):
        return None
    writes = _writes(call)
    if writes or (path == mount.point and "O_PATH" not in flags(call)):
        return _refusal(call, process, path, "hidden", writes)
    return None


def _cause(call: Call, path: str, mount: Mount, writes: bool, carved_out: bool) -> Cause | None:
    match call.error, mount.role:
        case "EROFS" | "ENOENT", "emptied":
            return "hidden"
        case "EROFS", "read-only" | "masked" | "stand-in":
            return "protected" if carved_out else "read-only"
        case "EBUSY", _ if path == mount.point and call.name.startswith(ON_THE_NAME):
            return "protected"
        # X_OK fails on any file that is no program.
        case "EACCES", "masked" if "X_OK" not in flags(call):
            return "protected" if writes else "hidden"
        case "EEXIST" | "ENOTDIR", "masked" if writes:
            return "protected"
    return None


def _writes(call: Call) -> bool:
    return call.name.startswith(CHANGES) or bool(WRITING.search(flags(call)))


def _resolve(path: str, call: Call) -> str:
    # /proc/self and /dev/fd would be ours here, not the command's.
    if not path.startswith("/") or path.startswith(("/proc/", "/dev/")):
        return path
    directory, name = posixpath.split(path.rstrip("/"))
    try:
        if call.name.startswith(ON_THE_NAME):
            return posixpath.normpath(posixpath.join(os.path.realpath(directory or "/"), name))
        return os.path.realpath(path)
    except OSError:
        return posixpath.normpath(path)


def _refusal(
    call: Call, process: Process, path: str, cause: Cause, writes: bool = True
) -> Refused | Harmless:
    for pattern, harmless in NOISE:
        if pattern.search(path):
            return harmless
    return Refused("file-write" if writes else "file-read", cause, call.name, path, process.program)
