"""Measure and delete a directory that sandboxed commands write, and may have put links in."""

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path


def size(directory: Path) -> int:
    """The bytes that it takes on disk."""
    total = 0
    waiting = [] if directory.is_symlink() else [str(directory)]
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for entry in entries:
                total += entry.stat(follow_symlinks=False).st_blocks * 512
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return total


def remove(directory: Path) -> None:
    if directory.is_dir() and not directory.is_symlink():
        empty(directory)
        directory.rmdir()
    else:
        directory.unlink(missing_ok=True)


def empty(directory: Path) -> None:
    """The directory itself stays, since a running sandbox has it mounted."""
    _unlock(str(directory), None)
    top = os.open(directory, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        # Go makes its modules' directories read-only.
        for _, directories, _, parent in os.fwalk(dir_fd=top):
            for name in directories:
                _unlock(name, parent)
        for name in os.listdir(top):
            if stat.S_ISDIR(os.lstat(name, dir_fd=top).st_mode):
                shutil.rmtree(name, dir_fd=top)
            else:
                os.unlink(name, dir_fd=top)
    finally:
        os.close(top)


def _unlock(name: str, parent: int | None) -> None:
    mode = os.lstat(name, dir_fd=parent).st_mode
    if stat.S_ISDIR(mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
        # Python raises the last two on Linux when it has become a link meanwhile.
        with suppress(OSError, ValueError, NotImplementedError):
            os.chmod(name, stat.S_IRWXU, dir_fd=parent, follow_symlinks=False)
