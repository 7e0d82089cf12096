"""Remove secrets from text before it is stored."""

from collectors.caching import pattern
from collectors.redact.command import MAX_COMMAND, redact_command, redact_rule
from collectors.redact.shapes import redact_message
from collectors.redact.text import CUT, HIDDEN, redact_host, redact_text

__all__ = [
    "CUT",
    "HIDDEN",
    "MAX_COMMAND",
    "pattern",
    "redact_command",
    "redact_host",
    "redact_message",
    "redact_rule",
    "redact_text",
]
