"""Say what an AppArmor record is about. Each class of record names that in fields of its own."""

import re

from collectors.audit.records import Fields, text
from collectors.endpoints import endpoint
from collectors.records import Kind

USERNS_PROFILES = ("unprivileged_userns", "unpriv_bwrap")
# The first that a record has is its target: a file, mount point, queue or bus name; a capability;
# a D-Bus object; the other end of a signal or ptrace; a new profile; the source of a mount.
NAMING = ("name", "capname", "path", "peer", "target", "name2", "srcname")
# Pairs of address and port.
REMOTE = (("daddr", "dest"), ("faddr", "fport"))
LOCAL = (("saddr", "src"), ("laddr", "lport"))
SERVING = ("bind", "listen")


def profile(fields: Fields) -> str | None:
    """D-Bus and newer kernels say `label`. A task with neither is said to be unconfined."""
    unconfined = "unconfined" if fields.get("info") == '"unconfined"' else None
    return text(fields.get("profile") or fields.get("label")) or unconfined


def target(fields: Fields) -> str | None:
    family = text(fields.get("family"))
    if family and "name" not in fields:
        address = _unix_address(fields) if family == "unix" else _inet_address(fields)
        return address or f"{family} {text(fields.get('sock_type')) or 'socket'}"
    named = next(filter(None, (text(fields.get(key)) for key in NAMING)), None)
    if named or "rlimit" in fields:
        return named or fields["rlimit"]
    # Such a record is about a facility as a whole: io_uring, user namespaces, hats.
    return text(fields.get("class") or fields.get("operation"))


def _unix_address(fields: Fields) -> str | None:
    values = (fields.get(key, "none") for key in ("peer_addr", "addr"))
    address = next((text(value) for value in values if value != "none"), None)
    # An abstract name is padded to its full length.
    return address and address.rstrip("\0")


def _inet_address(fields: Fields) -> str | None:
    serving = text(fields.get("operation")) in SERVING
    for host, port in LOCAL if serving else REMOTE + LOCAL:
        if host in fields or port in fields:
            return endpoint(fields.get(host, "*"), fields.get(port))
    return None


def kind(fields: Fields) -> Kind:
    operation, name, family = (text(fields.get(key)) for key in ("operation", "name", "family"))
    confined_by, mask = profile(fields) or "", text(fields.get("denied_mask")) or ""
    if any(known in confined_by for known in USERNS_PROFILES) or operation == "userns_create":
        return "setup"
    if family:
        return "network" if family.startswith("inet") else "socket"
    if operation == "exec":
        return "exec"
    if name and name.startswith("/") and re.fullmatch("[a-z:]{1,6}", mask):
        return "file-write" if set(mask) & set("wacdlk") or operation == "link" else "file-read"
    return "other"
