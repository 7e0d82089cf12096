"""Keep the verdicts on the stderr of `codex exec`, and take out the lines that we asked for."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path

from collectors.codex import logfilter
from collectors.codex.loglines import AMID_OUTPUT, COLOUR, ECHOING, LINE, START, TARGETS

FILE = "verdicts.log"
# A log line is written in one piece, though it can come in the middle of another.
STAMP = rb"(?:\x1b\[2m)?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)\.\d+Z"
OURS = rf"{START}(?P<target>{'|'.join(map(re.escape, TARGETS))}): ".encode()
# These name the user's account.
PERSONAL = rb' user\.\w+=(?:"[^"]*"|\S*)'
LONGEST_LINE = 8192
# A rollout keeps only the first and last 32 KiB of an output, so it cannot show that a line in the
# middle was printed. After this much text, lines are marked until stderr has been quiet so long.
MUCH_OUTPUT, QUIET = 16 << 10, 0.25
# A log line is shorter. A pause before a longer read may have been ours, with the client waiting.
USUAL_LINE = 1000


class VerdictSieve:
    def __init__(self, run: Path, own_filter: str) -> None:
        """What `own_filter` shows, the user would have seen without us."""
        self._path: Path | None = run / FILE
        self._own_filter, self._began, self._held = own_filter, _now(), b""
        self._output, self._heard, self._is_named = 0, 0.0, False

    def __call__(self, data: bytes) -> bytes:
        if time.monotonic() - self._heard > QUIET and len(data) < USUAL_LINE:
            self._output = 0
        *lines, rest = (self._held + data).split(b"\n")
        self._held = rest if data and len(rest) < LONGEST_LINE else b""
        passed = b"".join([*map(self._passed, lines), b"" if self._held else rest])
        self._output += 0 if self._held else len(rest)
        self._heard = time.monotonic()
        return passed

    def _passed(self, line: bytes) -> bytes:
        if not self._is_named and b"session id:" in line:
            plain = re.sub(COLOUR, b"", line)
            if re.match(ECHOING.encode(), plain):
                self._is_named = True
                self._record(plain)
        stamps = list(re.finditer(STAMP, line[-LONGEST_LINE:])) if b"codex_" in line else []
        for stamp in stamps:
            start = max(len(line) - LONGEST_LINE, 0) + stamp.start()
            plain = re.sub(COLOUR, b"", line[start:])
            # Commands' output is here too, and one may print an old log.
            if (ours := re.match(OURS, plain)) and self._began <= stamp[1] <= _now():
                is_read = re.match(LINE, plain)
                self._output += max(start, len(line) - USUAL_LINE) if is_read else len(line)
                self._record(plain)
                level = ours["level"].decode()
                if not logfilter.shows(self._own_filter, ours["target"].decode(), level):
                    return line[:start]
                return line + b"\n"
        self._output += len(line) + 1
        return line + b"\n"

    def _record(self, line: bytes) -> None:
        if not (self._path and (found := re.match(LINE, line))):
            return
        mark = AMID_OUTPUT if found["fields"] and self._output > MUCH_OUTPUT else b""
        try:
            with open(self._path, "ab", opener=_private) as file:
                file.write(re.sub(PERSONAL, b"", found[0]) + mark + b"\n")
        except OSError:
            # A verdict is lost, so the earlier ones must not vouch for this turn.
            with suppress(OSError):
                self._path.unlink()
            self._path = None


def _now() -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time())).encode()


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
