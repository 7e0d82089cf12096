"""Find the session of a running client. `observer run` loads this, so it imports little."""

import json
from contextlib import suppress
from pathlib import Path


def session_of(config: Path, pid: int, started: float = 0) -> str | None:
    path = config / "sessions" / f"{pid}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        # A client that was killed leaves its file for the next process with that pid.
        if path.stat().st_mtime >= started:
            return str(json.loads(path.read_bytes())["sessionId"])
    return None
