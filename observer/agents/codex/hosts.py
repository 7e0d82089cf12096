"""How Codex reads an entry of a `domains` table."""

import re

from observer.agents.settings import without_login
from observer.grants import domains, hosts

PORT = re.compile(r"(\[.*\]|[^:]*):(\d*)")


def port_of(entry: str) -> str | None:
    match = PORT.fullmatch(entry.strip())
    return match[2] if match else None


def normalised(entry: str) -> str:
    """Case, a trailing dot and a port all count for nothing."""
    entry = without_login(entry).strip().lower()
    match = PORT.fullmatch(entry)
    return (match[1] if match else entry).rstrip(".")


def is_everything(pattern: str) -> bool:
    return all(domains.matches_glob(pattern, host) for host in ("one.example", "www.two.test"))


def is_local(host: str) -> bool:
    address = hosts.literal(host)
    return hosts.is_loopback(host) or bool(address and not address.is_global)


def fault(entry: str, verdict: object) -> str | None:
    """Why Codex refuses to start with this entry."""
    pattern = normalised(entry)
    if not pattern:
        return "the domain is empty"
    is_bracketed = "[" in pattern and not (domains.address(pattern) or pattern == "[*]")
    if is_bracketed or re.search(r"[/{}\\]", entry):
        return "a domain must be a name or a wildcard, with no scheme or path"
    if verdict == "deny" and pattern in ("*", "**.*", "[*]"):
        return "every host cannot be denied; those that are not listed are refused already"
    return None
