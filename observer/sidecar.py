"""Accompany one client, and store its verdicts before rotation takes them.

`run` starts this as a program of its own. The client does not depend on it.
"""

import fcntl
import os
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

from collectors.records import Span
from observer import config, locations
from observer.confinement import confinement
from observer.ingest import sources
from observer.ingest.pipeline import Ingest
from observer.store import database

POLL = 0.1
# The client rotates its log at 10 MiB and keeps one old file.
GROWTH = 2 << 20


def serve(run: Path, lock: int) -> None:
    pid, nanoseconds = map(int, run.name.split("-"))
    began = nanoseconds / 1e9
    with suppress(psutil.Error):
        _watch(psutil.Process(pid), run, began)
    os.close(lock)
    _wait_until_unlocked(run)
    _store(run, began)


def _watch(client: psutil.Process, run: Path, began: float) -> None:
    stored = 0
    while client.status() != psutil.STATUS_ZOMBIE:
        time.sleep(POLL)
        size = _size(run)
        if size < stored or size > stored + GROWTH:
            stored = size
            _store(run, began)


def _size(run: Path) -> int:
    try:
        return sum(path.stat().st_size for path in run.glob("*.txt") if ".1." not in path.name)
    except OSError:
        return 0


def _wait_until_unlocked(run: Path) -> None:
    """The filter goes on for as long as a child of the client holds its stderr."""
    with suppress(OSError):
        fcntl.flock(os.open(run, os.O_RDONLY), fcntl.LOCK_SH)


def _store(run: Path, began: float) -> None:
    """If this fails, the files wait in the spool for the next command that reads the store."""
    if not run.exists() or confinement():
        return
    with suppress(Exception), closing(database.open_writable(locations.state_dir())) as store:
        settings = config.load()
        Ingest(store, settings).catch_up(Span(began, time.time()), sources.agents(settings))


if __name__ == "__main__":
    serve(Path(sys.argv[1]), int(sys.argv[2]))
