"""Show a change without showing a secret: even a line of context can hold one."""

import difflib
import json
from collections.abc import Iterator
from typing import Any

from collectors.redact import HIDDEN, redact_command, redact_rule, redact_text
from observer.agents.claude.files import SettingsFile
from observer.changes.editing import Data

SHOWN = ("sandbox", "permissions")
# The lists that hold commands, or rules about them. Other text is a path, a host or a name.
REDACTORS = {
    "sandbox.excludedCommands": redact_command,
    "permissions.allow": redact_rule,
    "permissions.ask": redact_rule,
    "permissions.deny": redact_rule,
}


def diff(file: SettingsFile, after: Data) -> Iterator[str]:
    old, new = (json.dumps(_redacted(data), indent=2).split("\n") for data in (file.data, after))
    return difflib.unified_diff(old, new, file.name, f"{file.name} (new)", n=2, lineterm="")


def _redacted(data: Data) -> Data:
    return {key: _value(value, key) if key in SHOWN else HIDDEN for key, value in data.items()}


def _value(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_value(item, key) for item in value]
    if key in REDACTORS:
        return REDACTORS[key](value) if isinstance(value, str) else HIDDEN
    if isinstance(value, dict):
        return {name: _value(item, f"{key}.{name}") for name, item in value.items()}
    return redact_text(value) if isinstance(value, str) else value
