"""Take the proxy's debug lines out of a headless client's stderr."""

import os
import re
import select
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Protocol

# With FORCE_COLOR, the client paints what it writes to stderr.
COLOUR = re.compile(rb"\x1b\[[\d;]*m")
LEADING_COLOUR = re.compile(rb"(?:\x1b\[[\d;]*m)*(?:\x1b(?:\[[\d;]*)?$)?")
MAX_KEPT = 4096
# One read of this size empties a pipe.
PIPE_CAPACITY = 1 << 20
# A pseudo-terminal holds no more than this many reads.
LAST_READS = 20
# Is given each piece of stderr, and no data at the end. It returns what is to be passed on.
Sieve = Callable[[bytes], bytes]


class Recorder(Protocol):
    """Is given the lines that start with its `prefix`."""

    prefix: bytes

    def record(self, lines: list[bytes]) -> None: ...


class Splitter:
    """Holds text back only while it could still be the start of a debug line."""

    def __init__(self, prefix: bytes) -> None:
        self._prefix = prefix
        self._held = b""
        self._passing = False

    def feed(self, data: bytes) -> tuple[bytes, list[bytes]]:
        """Give what is to be passed on, and the debug lines. No data means the end."""
        passed, debug = [], []
        # The client writes a debug line in one piece, even after a line that it left unfinished.
        self._passing = self._passing and not data.startswith(self._prefix)
        *lines, rest = (self._held + data).split(b"\n")
        for line in lines:
            if not self._passing and _uncoloured(line).startswith(self._prefix):
                debug.append(COLOUR.sub(b"", line[:MAX_KEPT]))
            else:
                passed.append(line + b"\n")
            self._passing = False
        start = _uncoloured(rest)[: len(self._prefix)]
        if not self._passing and (
            start == self._prefix or (data and self._prefix.startswith(start))
        ):
            self._held = rest[:MAX_KEPT]
        else:
            self._held, self._passing = b"", self._passing or bool(rest)
            passed.append(rest)
        return b"".join(passed), debug


def _uncoloured(line: bytes) -> bytes:
    return LEADING_COLOUR.sub(b"", line, count=1)


def by_prefix(recorder: Recorder, hide: bool) -> Sieve:
    splitter = Splitter(recorder.prefix)

    def sieve(data: bytes) -> bytes:
        passed, debug = splitter.feed(data)
        if debug:
            with suppress(Exception):
                recorder.record(debug)
        return passed if hide else data

    return sieve


class Filter:
    """Carries the client's stderr from a pipe to ours. Only `select` ever waits."""

    def __init__(self, pipe: int, sieve: Sieve) -> None:
        self.descriptors = {pipe, 2}
        self.waiting = bytearray()
        self.refused = False
        self._pipe, self._sieve = pipe, sieve
        self._ended = False

    @property
    def done(self) -> bool:
        return self._ended and not self.waiting

    def pump(
        self, others: Sequence[int] = (), patience: float | None = None, reading: bool = True
    ) -> list[int]:
        """Wait until some text can be moved or one of `others` read. Gives what was ready."""
        sources = list(others)
        if reading and not self._ended and not self.waiting:
            sources.append(self._pipe)
        readable, writable, _ = select.select(sources, [2] if self.waiting else [], [], patience)
        if self._pipe in readable:
            self._read()
        if writable:
            self._write()
        return readable + writable

    def pump_to_end(self) -> None:
        while not self.done:
            self.pump()

    def take_rest(self) -> None:
        """Take all that a client which has ended wrote, without waiting for its children."""
        for _ in range(LAST_READS):
            if not self._ended and select.select([self._pipe], [], [], 0)[0]:
                self._read()
        self.waiting += self._sieve(b"")

    def _read(self) -> None:
        try:
            data = os.read(self._pipe, PIPE_CAPACITY)
        except OSError:
            # That is how a pseudo-terminal ends.
            data = b""
        self._ended = not data
        self.waiting += self._sieve(data)

    def _write(self) -> None:
        try:
            written = os.write(2, self.waiting[: select.PIPE_BUF])
        except BlockingIOError:
            return
        except OSError:
            # The pipe must still be drained, since a full one would stall the client.
            self.refused, written = True, len(self.waiting)
        del self.waiting[:written]
