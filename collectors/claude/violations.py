"""Read the client's own record of what it refused: a field, and a block in the result's text."""

import re
from typing import Any

from collectors.caching import pattern
from collectors.causes import Cause
from collectors.denial import Denial
from collectors.endpoints import endpoint, normalise
from collectors.redact import redact_host, redact_text
from collectors.seatbelt.message import SYSTEM_POLICY, classify, parse_message

OPEN, CLOSE = "<sandbox_violations>", "</sandbox_violations>"
FIELD_CAP = 20
BLOCK_CAP = 100
# The client's words for each cause, in a block's line. The first that is found decides.
REASONS: dict[str, Cause] = {
    "resolved to": "refused-address",
    "deny list": "deny-listed",
    "managed allowlist": "not-managed",
    "host is not on the allow list": "not-listed",
    "user denied": "not-approved",
    "allowed_domains": "not-approved",
}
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
        return _refused_call(match[1], match[2] and redact_text(match[2]))
    message = parse_message(line)
    if message is None or message.decision != "deny":
        return None
    return Denial(
        *classify(message.operation, message.target, message.policy),
        message.operation,
        message.target and redact_text(message.target),
        SYSTEM_POLICY if message.policy == SYSTEM_POLICY else None,
        message.process,
        message.pid,
    )


def _refused_call(operation: str, path: str | None) -> Denial:
    if not (path and path.startswith("/")):
        return Denial("other", "other", operation, path, None)
    if "read" in operation:
        return Denial("file-read", "hidden", operation, path, None)
    return Denial("file-write", "read-only", operation, path, None)


def _network(target: str, reason: str | None, operation: str = "network-outbound") -> Denial:
    # Past its first sentence, a reason is advice to the model.
    reason = reason and redact_text(reason.partition(". ")[0])[:200]
    return Denial("network", cause_of(reason), operation, normalise(redact_host(target)), reason)


def cause_of(reason: str | None) -> Cause:
    """Of a refusal by the proxy."""
    return next((cause for words, cause in REASONS.items() if words in (reason or "")), "proxy")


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
