"""Read evidence that was saved to a file, in any of the formats that the sources have."""

import gzip
import io
import itertools
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from typing import IO, cast

from collectors import compression
from collectors.files import BLOCK, TOO_LONG, Block, blocks, storable
from collectors.records import Batch, Gap, Span, Unobservable
from collectors.source import BinaryFormat, Deferred, Format, Source, Unreadable
from collectors.thinning import thinned

GZIP, BOM = b"\x1f\x8b", b"\xef\xbb\xbf"
FORMATS_HINT = (
    "give a transcript, a rollout, a debug log, `log` output, audit.log, dmesg or journal output"
)
SNIFFED = 1 << 16
READ_AHEAD = 3
# A pipe cannot be read twice, so one whose start was looked at stays open.
_peeked: dict[str, io.BufferedReader] = {}


def opened(name: str) -> io.BufferedReader:
    """`-` is standard input."""
    if name in _peeked:
        return _peeked.pop(name)
    return open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-")


def start_of(name: str) -> bytes:
    """The first bytes of a file, which are still there for `opened`."""
    file = opened(name)
    start = file.peek(SNIFFED)
    if name == "-" or not file.seekable():
        _peeked[name] = file
    else:
        file.close()
    return start


def read(
    name: str, sources: Sequence[Source], window: Span | None = None
) -> Iterator[tuple[Source | None, Batch | Deferred | Unobservable]]:
    """Yield each batch of a file with its source, and at least one item.

    Rows outside the `window` may be left out.
    """
    source = None
    owners = {form: source for source in sources for form in source.formats()}
    try:
        with opened(name) as file:
            source, batches = _open(storable(name), file, owners, window)
            yield source, Batch()
            yield from ((source, batch) for batch in batches)
    except (Unreadable, OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        yield source, Unobservable(f"{name}: {cause}", FORMATS_HINT)


def _open(
    name: str,
    file: io.BufferedReader,
    owners: dict[Format | BinaryFormat, Source],
    window: Span | None,
) -> tuple[Source, Iterator[Batch | Deferred]]:
    magic = file.peek(16)
    for binary, source in owners.items():
        if isinstance(binary, BinaryFormat) and magic.startswith(binary.magic):
            return source, binary.read(file)
    skipped: list[Block] = []
    data, passed = _whole_lines(_unpacked(file, magic), skipped), b""
    for block in data:
        if found := _identify(block, [form for form in owners if isinstance(form, Format)]):
            form, start = found
            first = block[start:] if form.has_title else passed + block
            # A thread that waits for a pipe could not be stopped.
            rest = _read_ahead(data) if file.seekable() else data
            data = itertools.chain([first], rest)
            if window and form.clocks:
                data = thinned(data, form.clocks, window)
            return owners[form], _with_overlong(form, name, data, skipped, owners[form])
        # A pretty-printed row can begin before the line that tells its format.
        passed = (passed + block)[-SNIFFED:]
    if magic.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Unreadable("no known format was found in it: it is UTF-16, and must be UTF-8")
    raise Unreadable(TOO_LONG if skipped else "no known format was found in it")


def _unpacked(file: io.BufferedReader, magic: bytes) -> IO[bytes]:
    if magic.startswith(GZIP):
        return cast(IO[bytes], gzip.GzipFile(fileobj=file))
    if magic.startswith(compression.MAGIC):
        return cast(IO[bytes], compression.Unpacked(file))
    return file


def _with_overlong(
    form: Format, name: str, data: Iterator[bytes], skipped: list[Block], source: Source
) -> Iterator[Batch | Deferred]:
    yield from form.read(name, data)
    if skipped:
        gap = Gap(source.name, f"overlong:{name}", None, None, f"{TOO_LONG} in {name}")
        yield Batch(gaps=[gap])


def _whole_lines(stream: IO[bytes], skipped: list[Block]) -> Iterator[bytes]:
    # Once glibc has freed this much at once, it stops giving each block's pages back to the kernel.
    bytes(8 * BLOCK)
    for block in blocks(stream):
        if block.overlong:
            skipped.append(block)
        else:
            yield _plain(block.data.removeprefix(BOM))


def _read_ahead(data: Iterator[bytes]) -> Iterator[bytes]:
    """Reading and unpacking let other threads run."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        coming = deque(reader.submit(next, data, None) for _ in range(READ_AHEAD))
        while (block := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, data, None))
            yield block


def _plain(data: bytes) -> bytes:
    """Undo what terminals, editors and web pages do to a log. One byte is quick to look for."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\xa0" in data:
        data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    return re.sub(rb"\x1b\[[\d;]*m", b"", data) if b"\x1b" in data else data


def _identify(block: bytes, formats: list[Format]) -> tuple[Format, int] | None:
    """The format whose mark is on the earliest line, and where that line starts."""
    # The start nearly always tells, and each mark that is absent costs a pass over the text.
    start = block[: block.find(b"\n", SNIFFED) + 1]
    for text in (start, block):
        lines = {
            form: text.rfind(b"\n", 0, match.start() + 1) + 1
            for form in formats
            if (match := re.search(form.mark, text))
        }
        if lines:
            first = min(lines, key=lambda form: (lines[form], form.loose))
            if first.wider and first.wider in lines:
                return first.wider, lines[first]
            return first, lines[first]
    return None
