"""Delete what we stored, and nothing else: the state directory may be shared with other files."""

import shutil
from contextlib import suppress
from pathlib import Path

from collectors import spool
from observer import locations
from observer.bundles import identity
from observer.changes import trees
from observer.errors import FAILED, Refusal
from observer.store import database, locks

OURS = (
    f"{database.FILE}*",
    "spool",
    "advice",
    "changes",
    "daemon.log",
    f"{identity.FILE}*",
    ".observer-canary-*",
    locks.INGEST_LOCK,
    locks.DAEMON_LOCK,
)


def stored() -> list[Path]:
    return sorted(path for pattern in OURS for path in locations.state_dir().glob(pattern))


def require_idle() -> None:
    if locks.daemon_is_running(locations.state_dir()):
        raise Refusal("the daemon is running: stop it first (`observer service uninstall`)", FAILED)
    if not all(map(spool.has_ended, spool.runs(locations.spool_dir()))):
        raise Refusal("a client is running under `observer run`: end it first", FAILED)


def delete() -> None:
    directory = locations.state_dir()
    with locks.ingest_lock(directory, database.BUSY_SECONDS):
        for path in stored():
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
    with suppress(OSError):
        directory.rmdir()


def empty_cache(directory: Path) -> None:
    # A command may have put a link in its place.
    if directory.is_symlink():
        directory.unlink()
    trees.empty(locations.make_private(directory))
