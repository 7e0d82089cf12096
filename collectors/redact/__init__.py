"""Remove secrets from text before it is stored."""

from importlib import import_module
from typing import TYPE_CHECKING

from collectors.caching import pattern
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

# Most importers want only the marks, so these are loaded when one asks for them.
LATE = {
    **dict.fromkeys(("MAX_COMMAND", "redact_command", "redact_rule"), "command"),
    "redact_message": "shapes",
}

if TYPE_CHECKING:
    from collectors.redact.command import MAX_COMMAND, redact_command, redact_rule
    from collectors.redact.shapes import redact_message
else:

    def __getattr__(name):
        if name not in LATE:
            raise AttributeError(name)
        return getattr(import_module(f"{__name__}.{LATE[name]}"), name)
