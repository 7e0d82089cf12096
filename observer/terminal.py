"""Write text for people: safe to print, 80 columns wide, coloured only on a terminal."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TextIO

import click

WIDTH = 80
# A short `command` stays on one line.
WORD = re.compile(r"(?:`[^`]{1,60}`|[^ ])+")
ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def printable(text: object) -> str:
    """Spell out control characters, bidirectional overrides and anything else invisible."""
    text = str(text)
    if text.isprintable():
        return text
    return "".join(
        c if c.isprintable() else ESCAPES.get(c) or c.encode("unicode_escape").decode()
        for c in text
    )


def width(text: str) -> int:
    return len(text) if text.isascii() else _wide(text)


def _wide(text: str) -> int:
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def _head(text: str, room: int) -> str:
    text = text[:room]
    while width(text) > room:
        text = text[:-1]
    return text


def clip(text: object, room: int, keep_end: bool = False) -> str:
    """Fit untrusted text in a column. A path or a host is known by its end, so that can stay."""
    text = printable(text)
    if width(text) <= room:
        return text
    tail = _head(text[::-1], room * 2 // 3)[::-1] if keep_end else ""
    return f"{_head(text, room - 1 - width(tail))}…{tail}"


def wrap(text: object, first: str = "", rest: str | None = None) -> Iterator[str]:
    """Break untrusted text at spaces, and inside a word only when it has a line to itself."""
    rest = " " * len(first) if rest is None else rest
    line, empty, text = first, True, printable(text)
    width = len if f"{first}{rest}{text}".isascii() else _wide
    for word in WORD.findall(text) if "`" in text else text.split():
        if not empty and width(line) + 1 + width(word) > WIDTH:
            yield line.rstrip()
            line, empty = rest, True
        while empty and width(line) + width(word) > WIDTH:
            piece = _head(word, WIDTH - width(line))
            yield line + piece
            line, word = rest, word[len(piece) :]
        line, empty = f"{line}{'' if empty else ' '}{word}", False
    yield line.rstrip()


def json_lines(setting: str, indent: str) -> Iterator[str]:
    """Break JSON only between tokens, so that it can still be pasted."""
    if not setting.startswith("{"):
        # TOML, which a line break would spoil.
        yield from (indent + printable(line) for line in setting.split("\n"))
        return
    line = ""
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|.', setting):
        if line and len(indent + line + token) > WIDTH:
            yield indent + line
            line = ""
        line += token
    yield indent + line


def table(
    header: Sequence[str], rows: Iterable[Sequence[object]], flexible: int = 0
) -> Iterator[str]:
    """Align columns. The `flexible` one gives way when they do not fit."""
    cells = [tuple(header), *(tuple(map(printable, row)) for row in rows)]
    sizes = [max(map(width, column)) for column in zip(*cells, strict=True)]
    sizes[flexible] -= min(max(sum(sizes) + 2 * (len(sizes) - 1) - WIDTH, 0), sizes[flexible] - 8)
    for row in cells:
        is_plain = len(row[flexible]) <= sizes[flexible] and "".join(row).isascii()
        line = "  ".join(map(str.ljust if is_plain else _fit, row, sizes)).rstrip()
        yield paint(line, bold=True) if row is cells[0] else line


def _fit(cell: str, size: int) -> str:
    cell = clip(cell, size, keep_end=True)
    return cell + " " * (size - width(cell))


def coloured() -> bool:
    wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return wanted and sys.stdout.isatty()


def paint(text: str, colour: str | None = None, bold: bool = False, dim: bool = False) -> str:
    if not coloured():
        return text
    return click.style(text, fg=colour, bold=bold or None, dim=dim or None)


def heading(text: str) -> Iterator[str]:
    yield ""
    yield paint(text, bold=True)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def show(lines: Iterable[str], stream: TextIO | None = None) -> bool:
    """Print lines, and tell if anyone reads them. If not, even the exit code stays the same."""
    stream = stream or sys.stdout
    try:
        stream.writelines(f"{line}\n" for line in lines)
        stream.flush()
    except BrokenPipeError:
        discard(stream)
        return False
    except OSError as error:
        error.filename = error.filename or getattr(stream, "name", None)
        raise
    return True


def discard(stream: TextIO) -> None:
    """Python flushes its streams as it exits, and exits 120 if that fails."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def tell(lines: Iterable[str]) -> None:
    """Print remarks on stderr. They are not the answer, so losing them changes no exit code."""
    if sys.stderr:
        with suppress(OSError):
            show(lines, sys.stderr)


def bullets(texts: Iterable[object]) -> Iterator[str]:
    for text in texts:
        yield from wrap(text, "  - ")


def warn(text: object) -> None:
    tell([f"observer: {printable(text)}"])
