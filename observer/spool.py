"""The private directories in which `observer run` has the client write its debug lines."""

from contextlib import suppress
from pathlib import Path

from collectors.claude.source import find
from observer import locations
from observer.store.locks import is_locked
from observer.store.store import Store


def finished() -> list[Path]:
    """The directories whose client has ended. Each is named after its client's pid."""
    try:
        runs = [entry for entry in locations.spool_dir().iterdir() if entry.is_dir()]
    except OSError:
        return []
    return [run for run in runs if not is_locked(run) and not _has_client(run)]


def discard(store: Store, runs: list[Path]) -> None:
    """Delete those that the store has read in full."""
    if not runs:
        return
    import shutil

    stamps = store.stamps("claude")
    for run in runs:
        errors: list[str] = []
        files = list(find(run, ".txt", 0, errors))
        if not errors and all(stamps.get(file.name) == file.stamp for file in files):
            shutil.rmtree(run, ignore_errors=True)
            names = [(file.name,) for file in files]
            store.db.executemany("DELETE FROM cursors WHERE source = 'claude' AND name = ?", names)


def _has_client(run: Path) -> bool:
    pid = run.name.partition("-")[0]
    return pid.isdecimal() and is_running(int(pid))


def is_running(pid: int) -> bool:
    import psutil

    with suppress(OverflowError, psutil.Error):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False
