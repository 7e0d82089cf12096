"""Keep the verdicts among the debug lines of a headless client."""

import os
import re
import time
from datetime import UTC, datetime
from pathlib import Path

from collectors.claude.debuglines import KEPT, MARK_INTERVAL, PREFIX, mark
from collectors.claude.sessions import session_of
from observer.agents.claude import profile

FILE = "verdicts.txt"


class VerdictRecorder:
    prefix = PREFIX

    def __init__(self, run: Path, client: int) -> None:
        self._client, self._run = client, run
        self._verdict = re.compile(re.escape(PREFIX) + KEPT.encode())
        self._marked = 0.0
        self._broken = False

    def record(self, lines: list[bytes]) -> None:
        verdicts = [match[0] for line in lines if (match := self._verdict.match(line))]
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
            # A verdict is lost, so no later mark may say that this session was captured.
            self._broken = True

    def _session(self) -> str | None:
        if session := session_of(profile.directory(), self._client):
            return session
        # Started through a script, the client has another pid. Its log is named for a session.
        return next((path.name.partition(".")[0] for path in self._run.glob("*-*-*.txt")), None)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
