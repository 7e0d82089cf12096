"""What can be told about a file that is not there."""

import os
from contextlib import suppress
from pathlib import Path


def may_exist(path: Path) -> bool:
    """A path that we may not look at, or a link to a disk that is not mounted, is not absent."""
    try:
        os.lstat(path)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)
    return True


def deleted_by(path: Path) -> float:
    """The latest time at which it can have gone. A deletion changes the directory above."""
    for directory in path.parents:
        with suppress(OSError):
            return directory.stat().st_ctime
    return float("inf")
