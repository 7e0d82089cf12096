"""The private directories in which `observer run` has the client write its debug lines."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from collectors.listing import Listing
from collectors.locks import is_locked
from collectors.records import Batch, Ledger

# A process's start time is derived from the boot time, which moves when the clock is set.
START_TOLERANCE = 3600


def runs(spool: Path) -> list[Path]:
    return sorted(spool.glob("*/"))


def belongs_to(run: Path, profile: Path) -> bool:
    try:
        named = os.fsdecode((run / "profile").read_bytes())
    except OSError:
        return True
    return os.path.realpath(named) == os.path.realpath(profile)


def runs_of(spool: Path, profile: Path) -> list[Path]:
    return [run for run in runs(spool) if belongs_to(run, profile)]


def less_foreign(paths: set[str], spool: Path, profile: Path) -> list[str]:
    """The paths that are not in a run of another profile."""
    foreign = tuple(f"{run}/" for run in runs(spool) if not belongs_to(run, profile))
    return [path for path in sorted(paths) if not path.startswith(foreign)]


def has_ended(run: Path) -> bool:
    """Its name is a pid that lives as long as its client, and the time at which that began."""
    if is_locked(run):
        return False

    import psutil

    with suppress(OverflowError, ValueError, psutil.Error):
        pid, nanoseconds = map(int, run.name.split("-"))
        process = psutil.Process(pid)
        # The pid may since be another's, or be of another pid namespace.
        began = nanoseconds / 1e9 - process.create_time()
        return process.status() == psutil.STATUS_ZOMBIE or began < -START_TOLERANCE or pid == 1
    return True


def discard(ended: list[Path], suffix: str, ledger: Ledger) -> Batch:
    """Delete the raw logs of clients that have ended, once the store has read them in full."""
    batch, stamps = Batch(), ledger.stamps() if ended else {}
    for run in ended:
        listing = Listing()
        files = list(listing.find(run, suffix))
        if not listing.errors and all(stamps.get(file.name) == file.stamp for file in files):
            shutil.rmtree(run, ignore_errors=True)
            batch.forgotten += [file.name for file in files]
    return batch
