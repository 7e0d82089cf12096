"""The file locks in the state directory."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from collectors.locks import is_locked, try_lock

INGEST_LOCK, DAEMON_LOCK = "ingest.lock", "daemon.lock"


@contextmanager
def lock(path: Path, patience: float) -> Iterator[None]:
    """Hold an exclusive lock, or raise TimeoutError."""
    descriptor = os.open(path, os.O_CREAT | os.O_RDWR, 0o600)
    deadline = time.monotonic() + patience
    try:
        while not try_lock(descriptor, fcntl.LOCK_EX):
            if time.monotonic() >= deadline:
                raise TimeoutError(f"another observer holds {path}")
            time.sleep(0.005)
        yield
    finally:
        os.close(descriptor)


class _SharedLock:
    """A process holds it while any of its threads needs it, so none waits on another."""

    def __init__(self) -> None:
        self._guard, self._users, self._held = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self, directory: Path, patience: float) -> Iterator[None]:
        with self._guard:
            if not self._users:
                self._held.enter_context(lock(directory / INGEST_LOCK, patience))
            self._users += 1
        try:
            yield
        finally:
            with self._guard:
                self._users -= 1
                if not self._users:
                    self._held.close()


ingest_lock = _SharedLock()


def daemon_is_running(directory: Path) -> bool:
    return is_locked(directory / DAEMON_LOCK)
