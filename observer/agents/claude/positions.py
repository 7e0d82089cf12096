"""Find the line of each key and item in a JSON text, which a JSON parser does not tell."""

import json
import re
from functools import lru_cache

from observer.agents.claude.files import KeyPath

TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[{}\[\],\n]|[^\s"{}\[\],:]+')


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
