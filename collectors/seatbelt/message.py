"""Read the text of one Seatbelt message."""

import base64
import re
from functools import lru_cache

from msgspec import Struct

from collectors import caching
from collectors.causes import Cause
from collectors.records import Kind

# Privacy settings or SIP, which refuse any program, in a sandbox or not.
SYSTEM_POLICY = "System Policy"
# What follows the process's name.
VERDICT = (
    r"\((?P<pid>\d{1,9})\) (?P<infix>System Policy: )?(?P<decision>deny|allow)(?:\(\d+\))? "
    r"(?P<operation>[a-z][\w*-]*)"
)
# The shortest name that fits. Few have a parenthesis, and the others need no trying.
NAME = r"[^\n][^(\n]{0,127}+|[^\n]{1,128}?"
MESSAGE = re.compile(
    r"(?:(?P<repeats>\d{1,9}) duplicate reports? for )?(?:(?P<policy>Sandbox|System Policy): )?"
    rf"(?P<process>{NAME}){VERDICT}(?: (?P<target>[^\n]*))?(?:\n(?P<rest>.*))?",
    re.DOTALL,
)
TAG = re.compile(r"CMD64_(?P<payload>[\w+/=-]*?)_END_(?P<suffix>_\w{1,32}_SBX)")
# By the start of an operation's name. The first that fits decides.
OPERATIONS: dict[str, tuple[Kind, Cause]] = {
    "file-read": ("file-read", "hidden"),
    "file-write": ("file-write", "read-only"),
    "file-link": ("file-write", "read-only"),
    "file-clone": ("file-write", "read-only"),
    "network-bind": ("network", "listening"),
    "network-inbound": ("network", "listening"),
    "network": ("network", "no-route"),
    "system-socket": ("socket", "socket"),
    "mach-register": ("mach", "forbidden"),
    "mach": ("mach", "service"),
    "process-exec": ("exec", "forbidden"),
    "forbidden-exec": ("exec", "forbidden"),
    "syscall": ("syscall", "other"),
    "appleevent": ("other", "apple-events"),
    "lsopen": ("other", "apple-events"),
    "": ("other", "other"),
}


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
        (target or "").rstrip() or None,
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
    *lines, last = [target or "", *rest.rstrip("\n").split("\n")]
    if tagged := TAG.fullmatch(last.strip()):
        return "\n".join(lines), tagged[0], _decode(tagged["payload"])
    # A tag that the length limit cut still holds a command, and must not pass for a path.
    if "/" in last and not report and not last.startswith("CMD64_"):
        return "\n".join([*lines, last]), None, None
    return "\n".join(lines), last or None, None


@caching.by_text(4096, short=2000)
def _decode(payload: str) -> str | None:
    try:
        return base64.b64decode(payload + "==", altchars=b"-_").decode(errors="replace")
    except ValueError:
        return None


@lru_cache(maxsize=512)
def _by_operation(operation: str) -> tuple[Kind, Cause]:
    return next(found for prefix, found in OPERATIONS.items() if operation.startswith(prefix))


def classify(operation: str, target: str | None, policy: str) -> tuple[Kind, Cause]:
    kind, cause = _by_operation(operation)
    if kind == "network" and target and target[0] == "/":
        kind, cause = "socket", "socket"
    return kind, "system-policy" if policy == SYSTEM_POLICY else cause
