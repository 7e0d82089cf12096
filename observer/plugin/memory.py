"""What a session has been told. It keeps digests, and the latest advice, which is redacted."""

import hashlib
import os
import time
from contextlib import suppress
from pathlib import Path

from collectors.files import open_regular
from observer import locations
from observer.window import DAY

DIRECTORY = "advice"
KEPT = 7 * DAY
# After this many seconds, advice is no longer taken to be about the command that is retried.
FRESH = 600


class Memory:
    """A subagent has a context of its own, so it is told again. Advice matters more than a note."""

    def __init__(self, session: str, subagent: str | None) -> None:
        self._listener = f"{session}\0{subagent}"

    def is_new(self, key: str) -> bool:
        """It is true only once, even for hooks that run at the same time."""
        try:
            os.close(self._create(self._path("told", key)))
        except FileExistsError:
            return not self._path("told", key).exists()
        except OSError:
            pass
        return True

    def keep_latest(self, text: str) -> None:
        path = self._path("latest")
        with suppress(OSError):
            path.unlink(missing_ok=True)
            with open(self._create(path), "wb") as file:
                file.write(text.encode())

    def latest(self) -> str | None:
        with suppress(OSError), open_regular(self._path("latest")) as file:
            if time.time() - os.fstat(file.fileno()).st_mtime < FRESH:
                return file.read(4096).decode(errors="replace")
        return None

    def _path(self, kind: str, key: str = "") -> Path:
        digest = hashlib.sha256(f"{self._listener}\0{key}".encode()).hexdigest()
        return _directory() / f"{digest[:32]}.{kind}"

    def _create(self, path: Path) -> int:
        locations.make_private(locations.state_dir())
        locations.make_private(path.parent)
        return os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)


def _directory() -> Path:
    return locations.state_dir() / DIRECTORY


def forget_old() -> None:
    with suppress(OSError):
        for path in (*_directory().glob("*.told"), *_directory().glob("*.latest")):
            if time.time() - path.lstat().st_mtime > KEPT:
                path.unlink()
