"""Take the proxy's debug lines out of a headless client's stderr, and keep only the verdicts."""

import os
import re
import select
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from collectors.claude.debuglines import MARK_INTERVAL, PREFIX, VERDICT, mark
from collectors.claude.sessions import session_of
from observer import locations

FILE = "verdicts.txt"
# With FORCE_COLOR, the client paints what it writes to stderr.
COLOUR = re.compile(rb"\x1b\[[\d;]*m")
LEADING_COLOUR = re.compile(rb"(?:\x1b\[[\d;]*m)*(?:\x1b(?:\[[\d;]*)?$)?")
MAX_KEPT = 4096
# One read of this size empties a pipe.
PIPE_CAPACITY = 1 << 20


class Splitter:
    """Holds text back only while it could still be the start of a debug line."""

    def __init__(self) -> None:
        self._held = b""
        self._passing = False

    def feed(self, data: bytes) -> tuple[bytes, list[bytes]]:
        """Give what is to be passed on, and the debug lines. No data means the end."""
        passed, debug = [], []
        # The client writes a debug line in one piece, even after a line that it left unfinished.
        self._passing = self._passing and not data.startswith(PREFIX)
        *lines, rest = (self._held + data).split(b"\n")
        for line in lines:
            if not self._passing and _uncoloured(line).startswith(PREFIX):
                debug.append(COLOUR.sub(b"", line[:MAX_KEPT]))
            else:
                passed.append(line + b"\n")
            self._passing = False
        start = _uncoloured(rest)[: len(PREFIX)]
        if not self._passing and (start == PREFIX or (data and PREFIX.startswith(start))):
            self._held = rest[:MAX_KEPT]
        else:
            self._held, self._passing = b"", self._passing or bool(rest)
            passed.append(rest)
        return b"".join(passed), debug


def _uncoloured(line: bytes) -> bytes:
    return LEADING_COLOUR.sub(b"", line, count=1)


class Recorder:
    def __init__(self, client: int, run: Path) -> None:
        self._client, self._run = client, run
        self._verdict = re.compile(re.escape(PREFIX) + VERDICT.encode())
        self._marked = 0.0
        self._broken = False

    def record(self, lines: list[bytes]) -> None:
        verdicts = [line for line in lines if self._verdict.match(line)]
        now = time.time()
        if self._broken or not (verdicts or abs(now - self._marked) >= MARK_INTERVAL / 2):
            return
        stamp = datetime.fromtimestamp(now, UTC).isoformat().replace("+00:00", "Z")
        text = b"".join(b"%s %s\n" % (stamp.encode(), line) for line in verdicts)
        if session := self._session():
            text, self._marked = mark(stamp, session) + text, now
        try:
            with open(self._run / FILE, "ab", opener=_private) as file:
                file.write(text)
        except OSError:
            # A verdict is lost, so no later mark may vouch for this session.
            self._broken = True

    def _session(self) -> str | None:
        if session := session_of(locations.claude_dir(), self._client):
            return session
        # Started through a script, the client has another pid. Its log is named for a session.
        return next((path.name.partition(".")[0] for path in self._run.glob("*-*-*.txt")), None)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


class Filter:
    """Carries the client's stderr from a pipe to ours. Only `select` ever waits."""

    def __init__(self, pipe: int, recorder: Recorder, hide: bool) -> None:
        self.descriptors = {pipe, 2}
        self.waiting = bytearray()
        self.refused = False
        self._pipe, self._recorder, self._hide = pipe, recorder, hide
        self._splitter = Splitter()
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
        # The first read empties the pipe, and the second finds its end.
        for _ in range(2):
            if not self._ended and select.select([self._pipe], [], [], 0)[0]:
                self._read()
        self._feed(b"")

    def _read(self) -> None:
        data = os.read(self._pipe, PIPE_CAPACITY)
        self._ended = not data
        self._feed(data)

    def _feed(self, data: bytes) -> None:
        passed, debug = self._splitter.feed(data)
        if debug:
            with suppress(Exception):
                self._recorder.record(debug)
        self.waiting += passed if self._hide else data

    def _write(self) -> None:
        try:
            written = os.write(2, self.waiting[: select.PIPE_BUF])
        except BlockingIOError:
            return
        except OSError:
            # The pipe must still be drained, since a full one would stall the client.
            self.refused, written = True, len(self.waiting)
        del self.waiting[:written]
