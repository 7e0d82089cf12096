"""Read a Zstandard file as a stream. The library's own reader takes a cut file for a whole one."""

import io
from typing import IO, Any

MAGIC = b"\x28\xb5\x2f\xfd"
# So little at a time cannot unpack to more than a few dozen MiB.
STEP = 1024


class Corrupt(OSError):
    """All that came before the fault has been given."""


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
        while not self._ready:
            data = (self._frame.eof and self._frame.unused_data) or self._file.read(STEP)
            if not data and self._frame.eof:
                return 0
            if not data:
                raise Corrupt("the compressed data is cut off")
            if self._frame.eof:
                self._frame = self._decompressor.decompressobj()
            try:
                self._ready = memoryview(self._frame.decompress(data))
            except self._error as error:
                raise Corrupt("the compressed data is damaged") from error
        size = min(len(buffer), len(self._ready))
        buffer[:size], self._ready = self._ready[:size], self._ready[size:]
        return size
