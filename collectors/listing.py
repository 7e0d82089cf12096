"""Find a source's files, and tell which have changed without opening them."""

import errno
import os
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from collectors.files import storable
from collectors.paths import is_under


class File(Struct, frozen=True, gc=False):
    path: str
    stamp: str
    size: int
    modified: float

    @property
    def name(self) -> str:
        return storable(self.path)


def describe(path: str, status: os.stat_result) -> File:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
    return File(path, stamp, status.st_size, status.st_mtime)


class Listing:
    """`errors` are why some files may be missing from it."""

    def __init__(self, skipped: tuple[str, ...] = ()) -> None:
        self.errors: list[str] = []
        self._skipped = skipped

    def find(
        self, top: Path, suffix: str | tuple[str, ...], links_must_lead: bool = False
    ) -> Iterator[File]:
        """The files below `top`. Links are followed, each directory once."""
        stack, seen = [str(top)], set[tuple[int, int]]()
        while stack:
            for entry in self._entries(stack.pop(), seen):
                try:
                    if entry.name.endswith(suffix):
                        yield describe(entry.path, entry.stat())
                    elif entry.name not in self._skipped and entry.is_dir():
                        stack.append(entry.path)
                    elif entry.is_symlink():
                        entry.stat()
                except FileNotFoundError:
                    if links_must_lead and _leads_out(entry.path, top):
                        self.errors.append(f"{entry.path} links to a place that is not there")
                except OSError as error:
                    # A link to itself hides nothing, and one that we may not follow can.
                    if entry.name.endswith(suffix) or error.errno != errno.ELOOP:
                        self.errors.append(f"{entry.path}: {error.strerror}")

    def _entries(self, directory: str, seen: set[tuple[int, int]]) -> list[os.DirEntry[str]]:
        try:
            status = os.stat(directory)
            if (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                return list(os.scandir(directory))
        except FileNotFoundError:
            pass
        except OSError as error:
            self.errors.append(f"{directory}: {error.strerror}")
        return []


def _leads_out(link: str, top: Path) -> bool:
    """A broken link within the tree hides nothing. One to a disk that is not mounted does."""
    return not is_under(os.path.realpath(link), os.path.realpath(top))
