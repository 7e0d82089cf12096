"""Change TOML text to hold other data, and keep the rest of it as it is."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from observer.agents.codex.files import from_toml
from observer.agents.settings import MISSING, Data, lookup

BARE = r"[A-Za-z0-9_-]+"
NAME = rf"""{BARE}|"(?:[^"\\]|\\.)*"|'[^']*'"""
KEY = rf"(?:{NAME})(?:\s*\.\s*(?:{NAME}))*"
STATEMENT = rf"\s*(?:\[\[?\s*(?P<table>{KEY})\s*\]|(?P<key>{KEY})\s*=)"


def key_on(line: str) -> tuple[tuple[str, ...], bool]:
    """The names of a line's key, and whether that is a table's header."""
    match = re.match(STATEMENT, line)
    names = re.findall(NAME, match[0]) if match else ()
    return tuple(name.strip("\"'") for name in names), bool(match and match["table"])


def rewritten(text: str, data: Data) -> str | None:
    """None where no result reads back as the data."""
    return max(_attempts(text, data), key=lambda result: result.count("#"), default=None)


def _attempts(text: str, data: Data) -> Iterator[str]:
    import tomlkit

    # Only an inline table can go under a dotted key, or keep the comment of a value it replaces.
    for inline in (False, True):
        with suppress(ValueError, TypeError, LookupError, tomlkit.exceptions.TOMLKitError):
            document = tomlkit.parse(text)
            _prune(document, data)
            pruned = _without_headers(tomlkit.dumps(document), data)
            document = tomlkit.parse(pruned)
            _update(document, from_toml(pruned), data, inline)
            if from_toml(result := tomlkit.dumps(document)) == data:
                yield result


def _prune(table: Any, wanted: Data) -> None:
    """Delete values only, and in each piece of a scattered table by itself.

    A table owns the comments above the next one, and tomlkit loses its place among the pieces.
    """
    from tomlkit.items import InlineTable, Table

    pieces = table.value.body if isinstance(table, Table | InlineTable) else table.body
    for key, item in list(pieces):
        if key is None:
            continue
        inner = wanted.get(key.key, MISSING)
        if isinstance(item, Table) or (isinstance(item, InlineTable) and isinstance(inner, dict)):
            _prune(item, inner if isinstance(inner, dict) else {})
        elif inner is MISSING:
            del table[key.key]


def _without_headers(text: str, wanted: Data) -> str:
    """Less those of the tables that are gone. A line of a long string can look like one."""
    old, kept = from_toml(text), []
    for line in text.split("\n"):
        names, is_header = key_on(line)
        was_table = is_header and isinstance(lookup(old, names), dict)
        if not was_table or isinstance(lookup(wanted, names), dict):
            kept.append(line)
    return "\n".join(kept)


def _update(table: Any, old: Data, new: Data, inline: bool) -> None:
    for name, value in new.items():
        before = old.get(name)
        if before == value:
            continue
        if isinstance(before, dict) and isinstance(value, dict):
            _update(table[name], before, value, inline)
        elif isinstance(before, list) and isinstance(value, list):
            for item in (item for item in before if item not in value):
                table[name].remove(item)
            table[name].extend(item for item in value if item not in before)
        else:
            table[name] = _inline(value) if inline else value


def _inline(value: Any) -> Any:
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _inline(inner) for name, inner in value.items()})
    return table
