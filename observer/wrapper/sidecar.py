"""Accompany one client: filter its stderr, and store its verdicts before rotation takes them."""

import os
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

from observer.wrapper.stderr import pump

POLL = 0.1
# The client rotates its log at 10 MiB and keeps one old file.
GROWTH = 2 << 20
# The client is still starting, and should have the processor to itself.
HEAD_START = 0.05


def serve(client: int, run: Path, held: int, pipe: int | None, hide: bool) -> None:
    began = time.time()
    _detach({held} if pipe is None else {held, pipe, 2})
    with suppress(OSError):
        (run / "sidecar").write_text(str(os.getpid()))
    filtering = None
    if pipe is not None:
        filtering = threading.Thread(target=pump, args=(pipe, client, run, hide))
        filtering.start()
    try:
        time.sleep(HEAD_START)
        _watch(client, run, began)
    finally:
        if filtering:
            filtering.join()
    os.close(held)
    _store(run, began)


def _detach(kept: set[int]) -> None:
    """Hold nothing that the caller may be waiting on."""
    os.chdir("/")
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in map(int, os.listdir("/dev/fd")):
        if descriptor in kept or descriptor == null:
            continue
        with suppress(OSError):
            os.dup2(null, descriptor) if descriptor <= 2 else os.close(descriptor)


def _watch(client: int, run: Path, began: float) -> None:
    from observer.spool import is_running

    stored = 0
    while is_running(client):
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


def _store(run: Path, began: float) -> None:
    """If this fails, the files wait in the spool for the next command that reads the store."""
    from observer import config, locations, look, sources, window
    from observer.confinement import confinement
    from observer.store import database

    if not run.exists() or confinement():
        return
    with suppress(Exception), closing(database.open_writable(locations.state_dir())) as store:
        settings = config.load()
        request = look.Request(settings, window.between(began, None))
        look.catch_up(store, request, [sources.available(settings)["claude"]])
