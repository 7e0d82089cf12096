"""Decode JSON rows as real tools write them."""

import json
from collections.abc import Iterator
from typing import TypeVar

import msgspec

Shape = TypeVar("Shape")
UNREADABLE = (ValueError, RecursionError)
MAX_OBJECT = 4 << 20


def decode(decoder: msgspec.json.Decoder[Shape], data: bytes | str | msgspec.Raw) -> Shape:
    try:
        return decoder.decode(data)
    except msgspec.ValidationError:
        raise
    except ValueError:
        # Unlike msgspec, `json` takes the lone surrogates that a cut through an emoji leaves.
        text = data if isinstance(data, str) else bytes(data).decode("utf-8-sig", errors="replace")
        value = json.loads(text.strip("\0"), strict=False)
        return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))


class Objects:
    """Gathers JSON objects from lines, whether each has one line or is pretty-printed."""

    def __init__(self) -> None:
        self._lines: list[str] | None = None
        self._closing, self._size = "}", 0

    @property
    def inside(self) -> bool:
        return self._lines is not None

    def lines(self, text: str) -> Iterator[str]:
        """Add each before taking the next. Those within an object come as one, which is faster."""
        at, last = 0, len(text) - text.endswith("\n")
        while at <= last:
            if not self.inside:
                end = text.find("{\n", at) + 1 or last
                yield from text[at:end].split("\n")
            else:
                is_closing = text.startswith(self._closing, at)
                end = text.find("\n" if is_closing else f"\n{self._closing}", at)
                end = last if end < 0 else end
                yield text[at:end].replace("\n", "")
            at = end + 1

    def takes(self, line: str) -> bool:
        return self.inside or line.lstrip().startswith(("{", "[{"))

    def add(self, line: str) -> str | None:
        """Give the text of the object that this line completes."""
        if self._lines is None:
            if line.strip() not in ("{", "[{"):
                return line.strip().removesuffix(",")
            self._lines, self._closing = [], line[: len(line) - len(line.lstrip())] + "}"
        elif line.startswith(self._closing) or self._size > MAX_OBJECT:
            text = "".join(["{", *self._lines, "}"])
            self._size = 0
            self._lines = [] if line.rstrip().endswith("{") else None
            return text
        else:
            self._lines.append(line)
            self._size += len(line) + 1
        return None
