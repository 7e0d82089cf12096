"""Make a sighting of one Seatbelt message, whichever row it came in."""

import re
import zlib

from collectors import caching
from collectors.records import Sighting
from collectors.redact import redact_command, redact_text
from collectors.seatbelt.message import SYSTEM_POLICY, classify, parse_message
from collectors.seatbelt.output import SOURCE

TOOL_USE_ID = re.compile(r"(?:srv)?toolu_[\w-]+")
OPAQUE_ID = re.compile(r"(?=.*\d)[\w-]{16,}")


@caching.by_text(4096, short=2000)
def sighting_in(text: str) -> Sighting | None:
    """Its row has to add the time, and the start of the key. No verdict gives None."""
    message = parse_message(text)
    if message is None:
        return None
    process, operation, target = message.process, message.operation, message.target
    repeats = message.count if message.duplicate else 0
    checksum = zlib.crc32(f"{process} {operation} {target} {repeats}".encode())
    kind, cause = classify(operation, target, message.policy)
    call, command = _call_or_command(message.payload) if message.payload else (None, None)
    return Sighting(
        SOURCE,
        f":{message.pid}:{checksum}",
        None,
        "sandboxd" if message.report else "kernel",
        kind,
        cause,
        operation,
        target and redact_text(target),
        redact_text(process),
        message.pid,
        message.count,
        SYSTEM_POLICY if message.policy == SYSTEM_POLICY else None,
        "denied" if message.decision == "deny" else "allowed",
        proof="tag" if message.tag and message.tag.startswith("CMD64_") else None,
        call=call,
        command=command,
    )


@caching.by_text(4096, short=2000)
def _call_or_command(payload: str) -> tuple[str | None, str | None]:
    if TOOL_USE_ID.fullmatch(payload):
        return payload, None
    if OPAQUE_ID.fullmatch(payload) or "\ufffd" in payload:
        return None, None
    return None, redact_command(payload)
