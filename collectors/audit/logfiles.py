"""Find and open audit.log and its predecessors, as auditd and logrotate name and pack them."""

import errno
import importlib
import os
import re
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple

from collectors.files import FINGERPRINT, Position, open_regular

STAMP = re.compile(rb"type=(\S+) msg=audit\((\d{1,12}\.\d+):(\d{1,12})")
SAMPLE = 1 << 14
UNPACKERS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
PACKED = r"\.(?:gz|bz2|xz|zst|lz4|lz|lzo|Z|zip)"
ATTEMPTS = 20


class Stamp(NamedTuple):
    type: bytes
    time: float
    serial: int


def stamps(data: bytes) -> list[Stamp]:
    return [Stamp(kind, float(at), int(serial)) for kind, at, serial in STAMP.findall(data)]


class Log:
    """One file. `fault` says why it, or the rest of it, cannot be read.

    Offsets count unpacked bytes, and a packed file can be read only from its start.
    """

    def __init__(self, path: Path, status: os.stat_result, file: IO[bytes] | None) -> None:
        self.path, self.file = path, file
        self.inode, self.size, self.modified = status.st_ino, status.st_size, status.st_mtime
        self.fault: str | None = None
        magic = os.pread(file.fileno(), 8, 0) if file else b""
        self.packing = next((name for m, name in UNPACKERS.items() if magic.startswith(m)), None)

    @contextmanager
    def stream(self, offset: int) -> Iterator[IO[bytes]]:
        assert self.file is not None
        self.file.seek(0 if self.packing else offset)
        if not self.packing:
            yield self.file
            return
        try:
            module = importlib.import_module(self.packing)
        except ImportError as error:
            raise OSError(f"this Python has no {self.packing}") from error
        try:
            with module.open(self.file) as unpacked:
                unpacked.seek(offset)
                yield unpacked
        except (EOFError, zlib.error, getattr(module, "LZMAError", EOFError)) as error:
            raise OSError("it is damaged or cut off") from error

    def read(self, offset: int, size: int) -> bytes:
        if self.file is None:
            return b""
        try:
            with self.stream(max(offset, 0)) as stream:
                return stream.read(size)
        except OSError as error:
            self.fail(error)
            return b""

    def fail(self, error: OSError) -> None:
        self.fault = error.strerror or str(error)

    @cached_property
    def head(self) -> bytes:
        return self.read(0, SAMPLE)

    @cached_property
    def first(self) -> Stamp | None:
        found = STAMP.search(self.head)
        return stamps(found[0])[0] if found else None

    @cached_property
    def last(self) -> Stamp | None:
        """A packed file does not tell."""
        found = [] if self.packing else stamps(self.read(self.size - SAMPLE, SAMPLE))
        return found[-1] if found else None

    @property
    def foreign(self) -> bool:
        """Whether it holds something else than audit records."""
        return bool(self.head) and not (self.first or self.last)

    def line_start(self, offset: int) -> int:
        start = max(offset - 4 * SAMPLE, 0)
        return start + self.read(start, offset - start).rfind(b"\n") + 1

    def holds(self, position: Position) -> bool:
        """Whether this is the file that was read up to there, however it was moved or packed."""
        size = min(position.offset, FINGERPRINT)
        if zlib.crc32(self.head[:size]) != position.head:
            return False
        return zlib.crc32(self.read(position.offset - size, size)) == position.tail


@contextmanager
def opened(path: Path) -> Iterator[list[Log]]:
    """All the files, oldest first, held open so that a rotation cannot move them meanwhile."""
    for _ in range(ATTEMPTS):
        with ExitStack() as stack:
            if logs := _open_all(path, stack):
                yield logs
                return
        time.sleep(0.005)
    raise OSError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))


def _open_all(path: Path, stack: ExitStack) -> list[Log]:
    """Gives none while a rotation is under way."""
    listed = _listing(path)
    if path not in listed:
        return []
    try:
        older = [_predecessor(name, stack) for name in listed if name != path]
        current = _open(path, stack)
    except FileNotFoundError:
        return []
    inodes = {log.path: log.inode for log in (*older, current)}
    if inodes != listed or listed != _listing(path):
        return []
    return [*_oldest_first(older, path), current]


def _open(path: Path, stack: ExitStack) -> Log:
    file = stack.enter_context(open_regular(path))
    return Log(path, os.fstat(file.fileno()), file)


def _predecessor(path: Path, stack: ExitStack) -> Log:
    try:
        return _open(path, stack)
    except OSError as error:
        log = Log(path, path.stat(), None)
        log.fail(error)
        return log


def _listing(path: Path) -> dict[Path, int]:
    name, stem, suffix = map(re.escape, (path.name, path.stem, path.suffix))
    label = r"[._-]\d[\d._:T-]*"
    family = re.compile(rf"(?:{name}(?:{label}|\.old)?|{stem}{label}{suffix})(?:{PACKED})?")
    listed = {}
    for found in filter(family.fullmatch, os.listdir(path.parent)):
        with suppress(FileNotFoundError):
            listed[path.parent / found] = (path.parent / found).stat().st_ino
    return listed


def _oldest_first(logs: list[Log], current: Path) -> list[Log]:
    """Numbers keep their order whatever the clock did. Dates have no more to say than records."""
    numbered = re.compile(rf"{re.escape(current.name)}\.(\d{{1,5}})(?:{PACKED})?")
    by_number = {int(m[1]): log for log in logs if (m := numbered.fullmatch(log.path.name))}
    if len(by_number) == len(logs):
        return [by_number[number] for number in sorted(by_number, reverse=True)]
    return sorted(logs, key=lambda log: log.first.time if log.first else log.modified)
