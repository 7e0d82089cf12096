"""Match hosts against the entries of `allowedDomains` and `deniedDomains`, as the client does."""

import ipaddress
import re
from fnmatch import fnmatchcase
from functools import lru_cache

NAME = re.compile(r"[a-z0-9_](?:[a-z0-9_-]*[a-z0-9_])?(?:\.[a-z0-9_](?:[a-z0-9_-]*[a-z0-9_])?)*")
Address = ipaddress.IPv4Address | ipaddress.IPv6Address


@lru_cache(maxsize=4096)
def address(host: str) -> Address | None:
    if not (host[-1:].isdigit() or ":" in host):
        return None
    try:
        return ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        return None


def is_host(host: str) -> bool:
    """Whether it is one plain name or address, and so safe to put in a list."""
    return len(host) < 254 and bool(NAME.fullmatch(host) or (address(host) and "%" not in host))


@lru_cache(maxsize=4096)
def split_entry(entry: str) -> tuple[str, int | None]:
    """A malformed port stays part of the name, which then matches nothing."""
    entry = entry.lower()
    host, _, port = entry.rpartition(":")
    bare_ipv6 = ":" in host and not host.startswith("[")
    if host and not bare_ipv6 and re.fullmatch(r"[1-9][0-9]{0,4}", port) and int(port) < 65536:
        return host, int(port)
    return entry, None


def matches(entry: str, host: str, port: int | None, denying: bool = False) -> bool:
    """`host` is normalised. A port of None stands for any."""
    name, wanted = split_entry(entry)
    if wanted and port and wanted != port:
        return False
    if denying:
        name = name.removesuffix(".")
    if name == "*":
        return True
    if literal := address(host):
        return address(name) == literal
    return host.endswith(name[1:]) if name.startswith("*.") else host == name


def matches_glob(pattern: str, host: str) -> bool:
    """Here `*` and `?` stand anywhere, and `**.x` takes in `x` too. No port counts."""
    if literal := address(pattern):
        return address(host) == literal
    if pattern.startswith("**."):
        return any(matches_glob(name, host) for name in (pattern[3:], pattern[1:]))
    return fnmatchcase(host, pattern.replace("[", "[[]"))


def flaw(entry: str, denying: bool = False) -> str | None:
    """Why an entry can never match."""
    name, _ = split_entry(entry)
    if name == "*" or address(name):
        return None
    if "://" in name:
        return "it has a scheme"
    if "/" in name:
        return "it has a path or a network mask"
    if "*" in name.removeprefix("*."):
        return "a wildcard works only as a leading `*.`"
    if name.endswith(".") and not denying:
        return "it has a trailing dot"
    if ":" in name:
        return "its port is malformed"
    if not name.isascii():
        return "requests carry the punycode form of such a name"
    if not NAME.fullmatch(name.removeprefix("*.").removesuffix(".")):
        return "it is not a host name"
    return None


def entry_for(host: str, port: int | None) -> str:
    return host if port in (None, 80, 443) else f"{host}:{port}"
