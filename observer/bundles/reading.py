"""Read a file of bundles, keep what is sound of it, and say what is not. No line is trusted."""

import gzip
import time
import zlib
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from itertools import groupby
from operator import methodcaller
from typing import IO, cast

import msgspec
from msgspec import Struct

from collectors import saved
from collectors.files import blocks
from observer.bundles import room
from observer.bundles.lines import VERSION, End, Gap, Header, Line, Name, Word
from observer.bundles.room import TOO_LARGE, Room
from observer.window import DAY

DAMAGED = "is cut or damaged: it has a line that no export can have written"
FIRST_DAY = date(2020, 1, 1)
DAY_LINE = b'{"type":"day",'
LONGEST_DAY, LONGEST_OTHER = 16 << 20, 1 << 16


class TooLarge(Exception):
    """The rest of the file is not read."""


class Heading(Line, tag="day"):
    """As much of a day's line as it takes to file it."""

    machine: Name
    agent: Word | None = None
    version: int | None = None
    lines: int | None = None


class Versioned(Struct):
    version: int = 0


class Bundle(Struct, eq=False):
    """One from a query has no `header`, and says in advance how many lines are `expected`."""

    file: str
    header: Header | None = None
    expected: int | None = None
    gaps: list[Gap] = []
    lines: int = 0
    crc32: int = 0
    is_whole: bool = False

    def count(self, texts: list[bytes]) -> None:
        self.lines, self.crc32 = self.lines + len(texts), zlib.crc32(b"".join(texts), self.crc32)

    def possible_days(self) -> tuple[date, date]:
        """The first and the last that it can tell of."""
        if self.header:
            return self.header.start.astimezone(UTC).date(), self.header.end.astimezone(UTC).date()
        return FIRST_DAY, datetime.now(UTC).date() + timedelta(1)


class Reader:
    """`flaw` is the first thing that was wrong with the file."""

    _decode = msgspec.json.Decoder(Header | Gap | Heading | End).decode
    _decode_day = msgspec.json.Decoder(Heading).decode

    def __init__(self, name: str) -> None:
        self.name, self.flaw = name, cast(str | None, None)
        self.agents: set[str | None] = set()
        self.bundles: list[Bundle] = []
        self._open: Bundle | None = None
        self._tomorrow = time.time() + DAY
        self._room, self.machines = Room(), set[str]()

    def days(self) -> Iterator[tuple[Bundle, str, list[bytes]]]:
        """Runs of one machine's day lines. What else those say has not been checked."""
        try:
            for are_days, run in _runs(self.name):
                bundle = self._open
                # Days wait on disk, where there is more room.
                self._charge(room.ITEM * len(run) + sum(map(len, run)) // 8)
                if are_days and bundle and bundle.header:
                    bundle.count(run)
                    yield bundle, bundle.header.machine, run
                else:
                    yield from filter(None, map(self._take, run))
        except TooLarge:
            self._blame(TOO_LARGE)
        except EOFError:
            self._blame("is cut short")
        except (OSError, zlib.error) as error:
            self._blame(f"cannot be read ({getattr(error, 'strerror', None) or error})")
        self._start(None)
        if not self.bundles:
            self._blame("is empty")

    def _take(self, text: bytes) -> tuple[Bundle, str, list[bytes]] | None:
        text = text.removeprefix(saved.BOM)
        line = self._parse(text)
        version = _version_of(text) if line is None else getattr(line, "version", None) or 0
        if version > VERSION:
            self._blame(f"is of version {version}, which takes a newer observer")
            self._open = None
        elif isinstance(line, Header) and self._is_sound(line):
            self._start(Bundle(self.name, line))
        elif isinstance(line, Heading | Gap) and line.version and line.lines and not self._open:
            self._start(Bundle(self.name, expected=line.lines))
        bundle = self._open
        if bundle is None:
            self._blame(DAMAGED if self.bundles else "is not a bundle")
            return None
        if isinstance(line, End):
            self._close(bundle, (line.lines, line.crc32) == (bundle.lines, bundle.crc32))
            return None
        bundle.count([text])
        if bundle.lines == bundle.expected:
            self._close(bundle, True)
        self._make_room(line, text)
        if isinstance(line, Heading):
            self.agents.add(line.agent)
            return bundle, bundle.header.machine if bundle.header else line.machine, [text]
        if isinstance(line, Gap) and (bundle.header or line.machine):
            bundle.gaps.append(line)
        elif line is None or line is not bundle.header:
            self._blame(DAMAGED)
        return None

    def _make_room(self, line: Line | None, text: bytes) -> None:
        self._charge(room.ITEM if isinstance(line, Heading) else room.decoded(text))
        if (machine := getattr(line, "machine", None)) and machine not in self.machines:
            self.machines.add(machine)
            self._charge(room.MACHINE)

    def _charge(self, size: int) -> None:
        if not self._room.take(self.name, size):
            raise TooLarge

    def _parse(self, text: bytes) -> Line | None:
        decode = self._decode if len(text) <= LONGEST_OTHER else self._decode_day
        try:
            return cast(Line, decode(text))
        except (ValueError, RecursionError):
            return None

    def _is_sound(self, header: Header) -> bool:
        times = (0, header.start.timestamp(), header.end.timestamp(), self._tomorrow)
        is_dated = list(times) == sorted(times) and header.exported.timestamp() < self._tomorrow
        if not is_dated:
            self._blame("has dates that cannot be right")
        return is_dated and header.version == VERSION

    def _start(self, bundle: Bundle | None) -> None:
        if self._open:
            self._blame("is cut short")
        self._open = bundle
        if bundle:
            self.bundles.append(bundle)
            self._charge(room.DAY)

    def _close(self, bundle: Bundle, is_whole: bool) -> None:
        bundle.is_whole, self._open = is_whole, None
        if not is_whole:
            self._blame("was damaged or edited after its export")

    def _blame(self, flaw: str) -> None:
        self.flaw = self.flaw or flaw


def _version_of(text: bytes) -> int:
    """A later version's first line may have nothing else in common with ours."""
    try:
        return min(msgspec.json.decode(text, type=Versioned).version, 10**6)
    except (ValueError, RecursionError):
        return 0


def _runs(name: str) -> Iterator[tuple[bool, list[bytes]]]:
    """Lines that are all days' or none, as far as their start tells."""
    with saved.opened(name) as file:
        is_packed = file.peek(2).startswith(saved.GZIP)
        stream = cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_packed else file
        for block in blocks(stream):
            if block.overlong or len(block.data) > LONGEST_DAY:
                raise TooLarge
            # This is several times as fast as splitlines.
            texts = block.data.replace(b"\r", b"\n").split(b"\n")
            lines = filter(None, map(bytes.strip, texts))
            for are_days, run in groupby(lines, methodcaller("startswith", DAY_LINE)):
                yield are_days, list(run)
