"""The JSON text of a settings file: where a key is in it, and how to write and show it."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from collectors.redact import HIDDEN, redact_command, redact_rule, redact_text
from observer.agents.settings import (
    Data,
    KeyPath,
)
from observer.errors import FAILED, Refusal

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\],\n]|[^\s"{}\[\],:]+')
SHOWN = ("sandbox", "permissions")

# The lists that hold commands, or rules about them. Other text is a path, a host or a name.
REDACTORS = {
    "sandbox.excludedCommands": redact_command,
    "permissions.allow": redact_rule,
    "permissions.ask": redact_rule,
    "permissions.deny": redact_rule,
}


@lru_cache(maxsize=16)
def positions(raw: bytes) -> list[tuple[KeyPath, int]]:
    """In the order of the text, so a key that is written twice is there twice."""
    found: list[tuple[KeyPath, int]] = []
    path: list[str | int] = []
    line, starting = 1, False
    for token in TOKEN.findall(raw.decode("utf-8-sig", errors="replace")):
        if token == "\n":
            line += 1
            continue
        if token in ("}", "]"):
            path.pop()
            starting = False
        elif token == ",":
            starting = True
        elif starting:
            last = path[-1]
            path[-1] = last + 1 if isinstance(last, int) else json.loads(token)
            found.append((tuple(path), line))
            starting = False
        if token in ("{", "["):
            path.append("" if token == "{" else -1)
            starting = True
    return found


@lru_cache(maxsize=16)
def _lines(raw: bytes) -> dict[KeyPath, int]:
    return dict(positions(raw))


def line_of(raw: bytes, path: KeyPath) -> int | None:
    """The line of the path, or of as much of it as the file has. The text must be valid JSON."""
    lines = _lines(raw)
    return next((lines[path[:n]] for n in range(len(path), 0, -1) if path[:n] in lines), None)


def render(data: Data, like: bytes | None) -> bytes:
    """JSON with the indentation, line ends and byte-order mark that the file had."""
    like = like or b"{\n  }\n"
    indented = re.search(rb"\n([ \t]+)", like)
    try:
        like.decode()
        text = json.dumps(
            data,
            indent=indented[1].decode() if indented else 2,
            ensure_ascii=False,
            allow_nan=False,
        )
    except ValueError as error:
        raise Refusal(f"the file cannot be rewritten faithfully: {error}", FAILED) from error
    raw = text.encode(errors="backslashreplace") + (b"\n" if like.endswith(b"\n") else b"")
    raw = raw.replace(b"\n", b"\r\n") if b"\r\n" in like else raw
    return codecs.BOM_UTF8 + raw if like.startswith(codecs.BOM_UTF8) else raw


def united(settings: Sequence[str]) -> str:
    return json.dumps(_united(list(map(json.loads, settings))), separators=(",", ":"))


def _united(values: list[Any]) -> Any:
    if all(isinstance(value, dict) for value in values):
        names = dict.fromkeys(name for value in values for name in value)
        return {name: _united([v[name] for v in values if name in v]) for name in names}
    if all(isinstance(value, list) for value in values):
        return list({json.dumps(item): item for value in values for item in value}.values())
    return values[0]


def rewriting_loses(raw: bytes) -> str | None:
    repeated: list[str] = []

    def note(pairs: list[tuple[str, Any]]) -> None:
        repeated.extend(key for key, count in Counter(key for key, _ in pairs).items() if count > 1)

    json.loads(raw.decode("utf-8-sig", "replace").strip() or "{}", object_pairs_hook=note)
    if not repeated:
        return None
    return (
        f'it has the key "{repeated[0]}" twice. Claude Code reads only the last, and a write would'
        " delete the other: merge them first"
    )


def redacted(data: Data) -> list[str]:
    shown = {key: _redact(value, key) if key in SHOWN else HIDDEN for key, value in data.items()}
    return json.dumps(shown, indent=2).split("\n")


def _redact(value: Any, key: str) -> Any:
    if isinstance(value, list):
        return [_redact(item, key) for item in value]
    if key in REDACTORS:
        return REDACTORS[key](value) if isinstance(value, str) else HIDDEN
    if isinstance(value, dict):
        return {name: _redact(item, f"{key}.{name}") for name, item in value.items()}
    return redact_text(value) if isinstance(value, str) else value
