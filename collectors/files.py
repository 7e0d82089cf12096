"""Read growing files in blocks of whole lines, from where the last read stopped."""

import errno
import os
import stat
import zlib
from collections.abc import Iterator
from typing import IO

from msgspec import Struct

BLOCK = 1 << 20
MAX_LINE = 32 << 20
TOO_LONG = f"a line is longer than {MAX_LINE >> 20} MiB"
FINGERPRINT = 256


class Block(Struct, frozen=True):
    """Whole lines, or the unfinished last one, or nothing in place of a line past the limit."""

    data: bytes
    size: int
    finished: bool = True

    @property
    def overlong(self) -> bool:
        return not self.data


class Position(Struct, frozen=True):
    """An offset, with checksums that tell whether the file is still the one that was read."""

    offset: int = 0
    head: int = 0
    tail: int = 0

    @classmethod
    def of(cls, file: IO[bytes], offset: int) -> "Position":
        size = min(offset, FINGERPRINT)
        head, tail = (os.pread(file.fileno(), size, at) for at in (0, offset - size))
        return cls(offset, zlib.crc32(head), zlib.crc32(tail))


def storable(name: str) -> str:
    """A file's name need not be UTF-8, and the store's texts must be."""
    return name if name.isascii() else name.encode(errors="backslashreplace").decode()


def open_regular(path: str | os.PathLike[str]) -> IO[bytes]:
    """Open a file for reading. A FIFO or a device is an error, not a wait."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "Not a regular file", os.fspath(path))
    return open(descriptor, "rb", buffering=0)


def blocks(file: IO[bytes], step: int | None = None) -> Iterator[Block]:
    """Cut a stream at line ends, holding no more than the line limit in memory."""
    held: list[bytes | memoryview] = []
    size = 0
    while data := file.read(step or BLOCK):
        if size + len(data) > MAX_LINE:
            first = data.find(b"\n") + 1
            if size + (first or len(data)) > MAX_LINE:
                held.clear()
                if first:
                    yield Block(b"", size + first)
                    data, size = data[first:], 0
                else:
                    size += len(data)
                    continue
        cut = data.rfind(b"\n") + 1
        if cut:
            held.append(memoryview(data)[:cut])
            yield Block(b"".join(held), size + cut)
            held, size = [], 0
        if cut < len(data):
            held.append(data[cut:])
            size += len(data) - cut
    if size:
        yield Block(b"".join(held), size, finished=False)
