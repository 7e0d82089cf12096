"""Keep the verdicts on the stderr of `codex exec`, and take out the lines that we asked for."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from collectors.codex import logfilter
from collectors.codex.loglines import COLOUR, LINE, START, TARGETS

FILE = "verdicts.log"
# A log line is written in one piece, though it can come in the middle of another.
STAMP = rb"(?:\x1b\[2m)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+Z"
OURS = rf"{START}(?P<target>{'|'.join(map(re.escape, TARGETS))}): ".encode()
# These name the user's account.
PERSONAL = rb' user\.\w+=(?:"[^"]*"|\S*)'
LONGEST_LINE = 8192


class VerdictSieve:
    def __init__(self, run: Path, own_filter: str) -> None:
        """What `own_filter` shows, the user would have seen without us."""
        self._path: Path | None = run / FILE
        self._own_filter, self._began, self._held = own_filter, _now(), b""

    def __call__(self, data: bytes) -> bytes:
        *lines, rest = (self._held + data).split(b"\n")
        self._held = rest if data and len(rest) < LONGEST_LINE else b""
        return b"".join([*map(self._passed, lines), b"" if self._held else rest])

    def _passed(self, line: bytes) -> bytes:
        stamps = list(re.finditer(STAMP, line[-LONGEST_LINE:])) if b"codex_" in line else []
        for stamp in stamps:
            start = max(len(line) - LONGEST_LINE, 0) + stamp.start()
            plain = re.sub(COLOUR, b"", line[start:])
            # Commands' output is here too, and one may print an old log.
            if (ours := re.match(OURS, plain)) and self._began <= stamp[1] <= _now():
                self._record(plain)
                level = ours["level"].decode()
                if not logfilter.shows(self._own_filter, ours["target"].decode(), level):
                    return line[:start]
                break
        return line + b"\n"

    def _record(self, line: bytes) -> None:
        if not (self._path and (found := re.match(LINE, line))):
            return
        try:
            with open(self._path, "ab", opener=_private) as file:
                file.write(re.sub(PERSONAL, b"", found[0]) + b"\n")
        except OSError:
            # A verdict is lost, so the earlier ones must not vouch for this turn.
            with suppress(OSError):
                self._path.unlink()
            self._path = None


def _now() -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time())).encode()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
