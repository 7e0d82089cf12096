"""Read a Zstandard file as a stream. The library's own reader takes a cut file for a whole one."""

import errno
import io
from typing import IO, Any

MAGIC = b"\x28\xb5\x2f\xfd"
# So little at a time cannot unpack to more than a few dozen MiB.
STEP = 1024


class Unpacked(io.RawIOBase):
    def __init__(self, file: IO[bytes]) -> None:
        import zstandard

        self._file, self._error = file, zstandard.ZstdError
        self._decompressor = zstandard.ZstdDecompressor()
        self._frame = self._decompressor.decompressobj()
        self._ready = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """What precedes a fault is given first, and the next call raises it."""
        while not self._ready:
            data = (self._frame.eof and self._frame.unused_data) or self._file.read(STEP)
            if not data and self._frame.eof:
                return 0
            if not data:
                raise OSError(errno.EIO, "its compressed data is cut off")
            if self._frame.eof:
                self._frame = self._decompressor.decompressobj()
            try:
                self._ready = memoryview(self._frame.decompress(data))
            except self._error as error:
                raise OSError(errno.EIO, "its compressed data is damaged") from error
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size

    def read(self, size: int = -1) -> bytes:
        return super().read(min(size, 1 << 17)) or b""
