"""Decide whether the records of one audit event are a denial, and of what."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from collectors import caching
from collectors.audit import apparmor, syscalls
from collectors.audit.records import Fields, Record, number, text
from collectors.causes import Cause
from collectors.endpoints import endpoint
from collectors.paths import absolute
from collectors.records import Kind, Route, Sighting
from collectors.redact import redact_text

# Linux's numbers, whatever system reads the log.
EACCES, EBUSY, EROFS, ENETUNREACH = "-13", "-16", "-30", "-101"
AT_FDCWD = "ffffff9c"
WRITE_FLAGS = 0o3 | 0o100 | 0o1000
DEV_NULL = "01:03"
SECCOMP_PERMITS = ("0x7ffc", "0x7fff", "0x7ff0", "0x7fc0")
SELINUX = re.compile(r"avc: +denied +\{ ([^}]*) \}")
SELINUX_WRITES = frozenset(
    {"write", "append", "create", "unlink", "rename", "setattr", "add_name", "remove_name", "rmdir"}
)
# Snaps and browsers, by profile, program or name.
NOT_TOOLS = re.compile(r"^snap\.| /snap/|\b(?:firefox|chrom(?:e|ium)|brave|msedge|opera|vivaldi)\b")


class Denial(Struct, frozen=True):
    """One refusal within an event. `fields` are those of the record that names the process."""

    route: Route
    kind: Kind
    operation: str | None
    target: str | None
    reason: str
    fields: Fields
    cause: Cause = "security-module"


class Event:
    """The records of one event, by type."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        self._parsed: dict[str, list[Fields]] = {}
        self.call = self.first("SYSCALL")
        self.cwd = text(self.first("CWD").get("cwd"))

    def all(self, kind: str) -> list[Fields]:
        if kind not in self._parsed:
            self._parsed[kind] = [r.fields() for r in self.records if r.type == kind]
        return self._parsed[kind]

    def first(self, kind: str) -> Fields:
        return next(iter(self.all(kind)), {})


def sightings(source: str, key: str, time: float | None, records: list[Record]) -> list[Sighting]:
    event = Event(records)
    found = [
        denial
        for record in records
        if (reader := READERS.get(record.type)) and (denial := reader(record, event))
    ] or list(_failed_call(event))
    return [
        _sighting(source, f"{key}#{index}" if index else key, time, denial, event)
        for index, denial in enumerate(found)
    ]


def _sighting(source: str, key: str, time: float | None, found: Denial, event: Event) -> Sighting:
    fields = event.call | found.fields
    process = text(fields.get("comm")) or text(fields.get("exe")) or ""
    names = f"{apparmor.profile(fields)} {text(fields.get('exe'))} {process}"
    return Sighting(
        source,
        key,
        time,
        found.route,
        found.kind,
        "start-failure" if found.kind == "setup" else found.cause,
        found.operation,
        found.target and redact_text(found.target),
        redact_text(process) or None,
        number(fields.get("pid")),
        reason=redact_text(found.reason),
        proof="foreign" if found.route == "kernel" and _is_no_tool(names) else None,
        directory=event.cwd and redact_text(event.cwd),
        ppid=number(fields.get("ppid")),
        uid=number(event.call.get("uid") or fields.get("fsuid") or _own_uid(found.fields)),
    )


@caching.by_text(1024, short=400)
def _is_no_tool(names: str) -> bool:
    return bool(NOT_TOOLS.search(names))


def _own_uid(fields: Fields) -> str | None:
    """In a record that D-Bus wrote, `uid` is the bus's and not the refused program's."""
    return None if "bus" in fields else fields.get("uid")


def _security_module(record: Record, event: Event) -> Denial | None:
    fields = record.fields()
    if fields.get("apparmor") == '"DENIED"' or record.type == "APPARMOR_DENIED":
        return _apparmor(fields)
    refused = SELINUX.search(record.body)
    if "apparmor" in fields or not refused or fields.get("permissive") == "1":
        return None
    return _selinux(refused[1], fields, event)


def _apparmor(fields: Fields) -> Denial:
    operation, target = text(fields.get("operation")), apparmor.target(fields)
    reason = f"AppArmor profile {apparmor.profile(fields) or '?'}"
    return Denial("kernel", apparmor.kind(fields), operation, target, reason, fields)


def _selinux(permissions: str, fields: Fields, event: Event) -> Denial:
    asked, target_class = set(permissions.split()), fields.get("tclass", "")
    target = text(fields.get("path")) or _path(event, "") or text(fields.get("name"))
    kind: Kind = "other"
    if target_class.startswith("unix_") or target_class == "sock_file":
        kind = "socket"
    elif target_class.endswith("socket"):
        address = syscalls.socket_address(event.first("SOCKADDR").get("saddr", ""))
        port = fields.get("dest") or fields.get("src")
        kind, target = "network", address or (port and endpoint(fields.get("daddr", "*"), port))
    elif asked & {"execute", "execute_no_trans", "entrypoint"}:
        kind = "exec"
    elif target_class.endswith(("file", "dir")):
        kind = "file-write" if asked & SELINUX_WRITES else "file-read"
    domain = [*fields.get("scontext", "").split(":"), "?", "?"][2]
    return Denial("kernel", kind, permissions.strip(), target, f"SELinux domain {domain}", fields)


def _landlock(record: Record, event: Event) -> Denial:
    fields = record.fields()
    blockers, target = fields.get("blockers", ""), text(fields.get("path"))
    kind: Kind = "other"
    if blockers.startswith("net."):
        host = fields.get("daddr") or fields.get("saddr") or "*"
        kind, target = "network", endpoint(host, fields.get("dest") or fields.get("src"))
    elif "unix" in blockers:
        kind = "socket"
    elif blockers.startswith("fs.") and "execute" in blockers:
        kind = "exec"
    elif blockers.startswith("fs."):
        reading = all(name.startswith("fs.read") for name in blockers.split(","))
        kind = "file-read" if reading else "file-write"
    elif "ocomm" in fields:
        target = text(fields["ocomm"])
    # The record has no pid. Without a SYSCALL, the domain's creator is the nearest thing.
    owner = {} if event.call else event.first("LANDLOCK_DOMAIN")
    return Denial("kernel", kind, blockers or None, target, "Landlock", owner)


def _seccomp(record: Record, event: Event) -> Denial | None:
    fields = record.fields()
    code = fields.get("code", "")
    if len(code) == 10 and code.startswith(SECCOMP_PERMITS):
        return None
    name = syscalls.name_of(fields.get("arch"), fields.get("syscall"))
    return Denial("kernel", "syscall", name, name, "seccomp", fields)


READERS: dict[str, Callable[[Record, Event], Denial | None]] = {
    "AVC": _security_module,
    "USER_AVC": _security_module,
    "APPARMOR_DENIED": _security_module,
    "LANDLOCK_ACCESS": _landlock,
    "SECCOMP": _seccomp,
}


def _failed_call(event: Event) -> Iterator[Denial]:
    """The errors with which bubblewrap's mounts and empty network refuse a call."""
    call = event.call
    code = call.get("exit")
    if code not in (EROFS, EACCES, EBUSY, ENETUNREACH):
        return
    name = syscalls.name_of(call.get("arch"), call.get("syscall"))
    if code == ENETUNREACH:
        address = syscalls.socket_address(event.first("SOCKADDR").get("saddr", ""))
        reason = "no direct network in the sandbox"
        yield Denial("syscall", "network", name, address, reason, call, "no-route")
    elif code == EROFS and not name.startswith(("access", "faccess")):
        reason = "read-only file system"
        yield Denial("syscall", "file-write", name, _path(event, name), reason, call, "read-only")
    elif code == EBUSY and name in syscalls.REMOVING:
        reason = "protected path"
        yield Denial("syscall", "file-write", name, _path(event, name), reason, call, "protected")
    elif code == EACCES and any(path.get("rdev") == DEV_NULL for path in event.all("PATH")):
        kind: Kind = "file-write" if _writes(event, name) else "file-read"
        cause: Cause = "protected" if kind == "file-write" else "hidden"
        yield Denial("syscall", kind, name, _path(event, name), "masked file", call, cause)


def _writes(event: Event, name: str) -> bool:
    if name == "openat2":
        flags = number(event.first("OPENAT2").get("oflag"), 8)
    elif name in ("open", "openat"):
        flags = number(event.call.get("a1" if name == "open" else "a2"), 16)
    else:
        return name == "creat" or name in syscalls.CHANGING
    return bool((flags or 0) & WRITE_FLAGS)


def _path(event: Event, name: str) -> str | None:
    """The path that the call was about. One that ends in a slash is only its directory."""
    items = sorted(event.all("PATH"), key=lambda path: path.get("item", ""))
    paths = [(text(path.get("name")), path.get("nametype")) for path in items]
    # The first name of a symlink call is the link's content, and that of a link call its source.
    if name.startswith(("symlink", "link")) and len(paths) > 1:
        paths = paths[1:]
    named = [path for path, role in paths if path and role != "PARENT"]
    parents = [path for path, role in paths if path and role == "PARENT"]
    if not named and not parents:
        return None
    path = named[-1] if named else parents[-1]
    descriptor = {"symlinkat": "a1", "linkat": "a2"}.get(name, "a0")
    takes_descriptor = name.endswith(("at", "at2")) and name != "creat"
    if takes_descriptor and not event.call.get(descriptor, "").endswith(AT_FDCWD):
        # The log does not say which directory the descriptor is, and its PARENT name is wrong.
        if not path.startswith("/"):
            return path if named else None
        if not named and path == event.cwd:
            return None
    resolved = absolute(path, event.cwd)
    return resolved if named else resolved.rstrip("/") + "/"
