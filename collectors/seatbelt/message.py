"""Read the text of one Seatbelt message."""

import base64
import binascii
import re
from functools import lru_cache

from msgspec import Struct

from collectors.records import Kind

# Privacy settings or SIP, which refuse any program, in a sandbox or not.
SYSTEM_POLICY = "System Policy"
# What follows the process's name.
VERDICT = (
    r"\((?P<pid>\d{1,9})\) (?P<infix>System Policy: )?(?P<decision>deny|allow)(?:\(\d+\))? "
    r"(?P<operation>[a-z][\w*-]*)"
)
MESSAGE = re.compile(
    r"(?:(?P<repeats>\d{1,9}) duplicate reports? for )?(?:(?P<policy>Sandbox|System Policy): )?"
    rf"(?P<process>[^\n]{{1,128}}?){VERDICT}(?: (?P<target>[^\n]*))?(?:\n(?P<rest>.*))?",
    re.DOTALL,
)
TAG = re.compile(r"CMD64_(?P<payload>[\w+/=-]*?)_END_(?P<suffix>_\w{1,32}_SBX)")
KINDS: list[tuple[str, Kind]] = [
    ("file-read", "file-read"),
    ("file-write", "file-write"),
    ("file-link", "file-write"),
    ("file-clone", "file-write"),
    ("network", "network"),
    ("system-socket", "socket"),
    ("mach", "mach"),
    ("process-exec", "exec"),
    ("forbidden-exec", "exec"),
    ("syscall", "syscall"),
]


class Message(Struct, frozen=True, gc=False):
    """`report` marks the long form that sandboxd writes. `payload` is what the tag encodes."""

    process: str
    pid: int
    decision: str
    operation: str
    target: str | None
    count: int
    duplicate: bool
    policy: str
    report: bool = False
    tag: str | None = None
    payload: str | None = None


@lru_cache(maxsize=4096)
def parse_message(text: str) -> Message | None:
    """Read one Seatbelt message. Rows that are no verdict give None."""
    match = MESSAGE.match(text)
    if not match:
        return None
    repeats, policy, process, pid, infix, decision, operation, target, rest = match.groups()
    report, tag, payload = False, None, None
    if rest and (rest := rest.strip("\n")):
        report = rest.startswith("Violation:") or "\nViolation:" in rest
        target, tag, payload = _split_tag(target, rest.partition("Violation:")[0], report)
    return Message(
        process,
        int(pid),
        decision,
        operation,
        target.rstrip() or None if target else None,
        int(repeats) if repeats else 1,
        bool(repeats),
        SYSTEM_POLICY if infix else policy or "Sandbox",
        report,
        tag,
        payload,
    )


def _split_tag(
    target: str | None, rest: str, report: bool
) -> tuple[str | None, str | None, str | None]:
    """Tell the lines that continue a target from the profile's own message, which comes last."""
    *more, last = rest.rstrip("\n").split("\n")
    if tagged := TAG.fullmatch(last.strip()):
        return "\n".join([target or "", *more]), tagged[0], _decode(tagged["payload"])
    # A tag that the length limit cut still holds a command, and must not pass for a path.
    if last.startswith("CMD64_"):
        return "\n".join([target or "", *more]), last, None
    if "/" in last and not report:
        return "\n".join([target or "", *more, last]), None, None
    return "\n".join([target or "", *more]), last or None, None


def _decode(payload: str) -> str | None:
    try:
        return base64.b64decode(payload + "==", altchars=b"-_").decode(errors="replace")
    except (binascii.Error, ValueError):
        return None


@lru_cache(maxsize=512)
def _kind(operation: str) -> Kind:
    return next((kind for prefix, kind in KINDS if operation.startswith(prefix)), "other")


def kind_of(operation: str, target: str | None) -> Kind:
    kind = _kind(operation)
    return "socket" if kind == "network" and target and target[0] == "/" else kind
