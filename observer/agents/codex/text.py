"""The TOML text of a settings file: where a key is in it, and how to write and show it."""

import codecs
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

from collectors.redact import HIDDEN, redact_text
from observer.agents.codex import keys, rewriting, rules, statements
from observer.agents.codex.statements import dotted, literal
from observer.agents.settings import Data, KeyPath, without_login
from observer.errors import FAILED, Refusal

# The sections that a diff shows, and the keys in them whose text it shows too.
SHOWN = (*keys.SANDBOX, keys.REQUIRED, keys.ENVIRONMENT, keys.LOG_DIRECTORY, "features")
PLAIN = {keys.DEFAULT, keys.MODE, keys.LOG_DIRECTORY, "extends", "writable_roots", "exclude"}
PLAIN_TABLES = {"domains", "filesystem", "filters", "unix_sockets"}


def line_of(raw: bytes, path: KeyPath) -> int | None:
    """The line of the path, or of as much of it as has a line of its own."""
    if path[:1] in ((rules.PREFIX,), (rules.NETWORK,)):
        return int(rules.parse(raw.decode("utf-8-sig"))[0][str(path[0])][path[1]]["line"])
    lines = _lines(raw)
    return next((lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in lines), None)


@lru_cache(maxsize=16)
def _lines(raw: bytes) -> dict[KeyPath, int]:
    found: dict[KeyPath, int] = {}
    number = 1
    with suppress(ValueError):
        for statement in statements.split(raw.decode("utf-8-sig", "replace")):
            for length in range(1, len(statement.path) + 1):
                found.setdefault(statement.path[:length], number)
            number += statement.text.count("\n")
    return found


def render(data: Data, like: bytes | None) -> bytes:
    """The old text, with its comments and order, and with only what differs changed."""
    like = like or b""
    text = rewriting.rewritten(like.decode("utf-8-sig"), data)
    if text is None:
        raise Refusal("the file cannot be rewritten faithfully. Nothing was changed.", FAILED)
    return codecs.BOM_UTF8 * like.startswith(codecs.BOM_UTF8) + text.encode()


def rewriting_loses(raw: bytes) -> str | None:
    """`render` checks its own result."""
    return None


def fragment(path: Sequence[str], value: Any) -> str:
    """One setting, under the header of its table."""
    line = f"{dotted(path[-1:])} = {literal(value)}"
    return f"[{dotted(path[:-1])}]\n{line}" if path[:-1] else line


def united(settings: Sequence[str]) -> str:
    return "\n".join(dict.fromkeys(line for text in settings for line in text.split("\n")))


def redacted(data: Data) -> list[str]:
    """Only the sandbox's sections, each table under its header."""
    return list(_shown({name: data[name] for name in SHOWN if name in data}, ()))


def _shown(table: Data, path: tuple[str, ...]) -> Iterator[str]:
    values = {name: value for name, value in table.items() if not isinstance(value, dict)}
    if values and path:
        yield f"[{redact_text(dotted(path))}]"
    for name, value in values.items():
        is_plain = isinstance(value, bool) or name in PLAIN or not PLAIN_TABLES.isdisjoint(path)
        is_plain = is_plain and path[:2] != (keys.ENVIRONMENT, "set")
        shown = redact_text(literal(value)) if is_plain else HIDDEN
        yield f"{dotted([redact_text(without_login(name))])} = {shown}"
    for name in sorted(table.keys() - values.keys()):
        yield from _shown(table[name], (*path, name))
