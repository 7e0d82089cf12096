"""Read the client's own record of what it refused: a field, and a block in the result's text."""

import re
from typing import Any

from collectors.claude.inference import Denial
from collectors.endpoints import endpoint, normalise
from collectors.redact import pattern, redact_host, redact_text

OPEN, CLOSE = "<sandbox_violations>", "</sandbox_violations>"
FIELD_CAP = 20
BLOCK_CAP = 100
STRICT_REASONS = ("host is not on the allow list", "the organization's managed allowlist")
NETWORK = r"deny network-outbound (\S+:\d+)(?: \((.*)\))?"
REQUEST = r"deny http-request \S+ (\w+)://(?:[^/@\s]*@)?([^/\s?#]+)\S*(?: \((.*)\))?"
SYSCALL = r"deny ([\w-]+)(?: (.+))?"


def last_block(text: str) -> list[str]:
    """The client appends its block after all output, so a printed one is never the last."""
    start = text.rfind(OPEN)
    end = text.find(CLOSE, start)
    if start < 0 or end < 0:
        return []
    return [line for raw in text[start + len(OPEN) : end].split("\n") if (line := raw.strip())]


def without_last_block(text: str) -> str:
    return text.rpartition(OPEN)[0] if OPEN in text else text


def parse_line(line: str) -> Denial | None:
    if match := pattern(NETWORK).fullmatch(line):
        return _network(match[1], match[2])
    if match := pattern(REQUEST).fullmatch(line):
        scheme, target, reason = match.groups()
        if not re.search(r":\d+$", target):
            target += ":80" if scheme == "http" else ":443"
        return _network(target, reason, "http-request")
    if match := pattern(SYSCALL).fullmatch(line):
        operation, path = match.groups()
        if not (path and path.startswith("/")):
            return Denial("other", operation, path and redact_text(path), None)
        reading = "read" in operation
        return Denial("file-read" if reading else "file-write", operation, redact_text(path), None)

    from collectors.seatbelt.message import kind_of, parse_message

    message = parse_message(line)
    if message is None or message.decision != "deny":
        return None
    return Denial(
        kind_of(message.operation, message.target),
        message.operation,
        message.target and redact_text(message.target),
        "System Policy" if message.policy == "System Policy" else None,
        message.process,
        message.pid,
    )


def _network(target: str, reason: str | None, operation: str = "network-outbound") -> Denial:
    # Past its first sentence, a reason is advice to the model.
    reason = reason and redact_text(reason.partition(". ")[0])[:200]
    return Denial("network", operation, normalise(redact_host(target)), reason)


def combine(field: list[Any], block: list[str]) -> tuple[list[Denial], str | None]:
    """The denials in field and block together, and why some may be missing."""
    parsed = [parse_line(line) for line in block]
    found = {(denial.kind, denial.target): denial for denial in parsed if denial}
    listed = [
        _network(endpoint(redact_host(entry["host"]), entry.get("port")), None)
        for entry in field
        if isinstance(entry, dict) and isinstance(entry.get("host"), str)
    ]
    overlaps = any((denial.kind, denial.target) in found for denial in listed)
    if listed and not overlaps and len(block) < BLOCK_CAP:
        # The real block is gone, and this one was printed.
        found, parsed = {}, []
    for denial in listed:
        found.setdefault((denial.kind, denial.target), denial)
    if len(parsed) >= BLOCK_CAP or (len(field) >= FIELD_CAP and not parsed):
        return list(found.values()), "a command was refused more than the client records"
    if not found or None in parsed or (len(listed) < len(field) and not parsed):
        return list(found.values()), "a command's violations are in a form that we cannot parse"
    return list(found.values()), None
