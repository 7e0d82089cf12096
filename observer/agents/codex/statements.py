"""Split TOML text into its statements, and spell keys and values."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from msgspec import Struct

from observer.agents.codex.files import from_toml

BARE = r"[A-Za-z0-9_-]+"
NAME = rf"""{BARE}|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'"""
KEY = rf"(?:{NAME})(?:[ \t]*\.[ \t]*(?:{NAME}))*"
START = rf"[ \t]*(?:\[\[?[ \t]*(?P<table>{KEY})|(?P<key>{KEY}))"
LONG_STRING = r'"""(?:[^\\]|\\[\s\S])*?"{3,5}' + r"|'''[\s\S]*?'{3,5}"
TOKEN = rf"{LONG_STRING}|{NAME}|#[^\r\n]*|[\[\]{{}}\n]"
NESTING = {"[": 1, "{": 1, "]": -1, "}": -1}


class Statement(Struct, frozen=True):
    """A header, a `key` with its value, or a line with neither. `table` is the last header's."""

    text: str
    table: tuple[str, ...]
    key: tuple[str, ...] = ()
    is_header: bool = False

    @property
    def path(self) -> tuple[str, ...]:
        """It is empty for a blank line or a comment."""
        return (*self.table, *self.key) if self.key or self.is_header else ()

    @property
    def comments(self) -> list[str]:
        return [token for token in re.findall(TOKEN, self.text) if token.startswith("#")]


def split(text: str) -> Iterator[Statement]:
    table: tuple[str, ...] = ()
    for piece in _pieces(text):
        match = re.match(START, piece)
        if match and match["table"]:
            table = _names(match["table"])
            yield Statement(piece, table, is_header=True)
        else:
            yield Statement(piece, table, _names(match["key"]) if match else ())


def _pieces(text: str) -> Iterator[str]:
    start = depth = 0
    for token in re.finditer(TOKEN, text):
        depth += NESTING.get(token[0], 0)
        if token[0] == "\n" and depth <= 0:
            yield text[start : token.end()]
            start = token.end()
    if text[start:]:
        yield text[start:]


def _names(key: str) -> tuple[str, ...]:
    return tuple(map(_unquoted, re.findall(NAME, key)))


def _unquoted(name: str) -> str:
    if "\\" in name:
        return str(from_toml(f"name = {name}")["name"])
    return name[1:-1] if name[0] in "\"'" else name


def dotted(path: Sequence[str]) -> str:
    return ".".join(name if re.fullmatch(BARE, name) else literal(name) for name in path)


def literal(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)
