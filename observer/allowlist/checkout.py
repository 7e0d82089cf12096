"""Tell whether a file came with a repository. When in doubt, it did.

git is not asked, because it can run programs that a repository's config names. Its index is read
as gitformat-index(5) describes it.
"""

import mmap
import os
import struct
import unicodedata
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from collectors.files import open_regular

# We cannot read what these track.
OTHER_SYSTEMS = (".hg", ".jj", ".sl", ".svn")
STAT_SIZE = 40
EXTENDED, NAME_LENGTH = 0x4000, 0xFFF


@cache
def may_be_checked_in(file: Path) -> bool:
    """A link can lead into another repository, or be checked in itself, so each path is tried."""
    paths = {file, Path(os.path.realpath(file.parent), file.name), Path(os.path.realpath(file))}
    try:
        return any(map(_is_tracked, paths))
    except (OSError, ValueError, IndexError, struct.error):
        return True


def _is_tracked(file: Path) -> bool:
    for top in file.parents:
        if os.path.lexists(top / ".git"):
            return _lists(_git_directory(top / ".git"), file.relative_to(top))
        if any(os.path.lexists(top / name) for name in OTHER_SYSTEMS):
            return True
    return False


def _git_directory(git: Path) -> Path:
    if git.is_dir():
        return git
    # A worktree or a submodule has its index elsewhere.
    with open_regular(git) as pointer:
        return git.parent / os.fsdecode(pointer.read(4096)).removeprefix("gitdir:").strip()


def _lists(git: Path, relative: Path) -> bool:
    """An entry above the file is a link, a submodule or a sparse index's whole directory."""
    wanted = {_folded(str(path)) for path in (relative, *relative.parents)}
    # A split index keeps most names in a shared one. With no index, nothing was added yet.
    indexes = [name for name in os.listdir(git) if name.partition(".")[0] == "sharedindex"]
    indexes += ["index"] if os.path.lexists(git / "index") else []
    return any(_index_has(git / name, wanted) for name in indexes)


def _folded(name: str) -> str:
    """macOS's file systems take all these spellings for one."""
    return unicodedata.normalize("NFD", name).casefold().rstrip("/")


def _index_has(index: Path, wanted: set[str]) -> bool:
    with (
        open_regular(index) as file,
        mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
    ):
        # The index does not say whether its object ids are SHA-1's or SHA-256's.
        try:
            return any(_folded(name) in wanted for name in _names(data, 20))
        except (ValueError, IndexError, struct.error):
            return any(_folded(name) in wanted for name in _names(data, 32))


def _names(data: mmap.mmap, id_size: int) -> Iterator[str]:
    signature, version, count = struct.unpack_from(">4sII", data)
    if signature != b"DIRC" or version not in (2, 3, 4):
        raise ValueError("not an index that we know")
    at, name = 12, b""
    for _ in range(count):
        (flags,) = struct.unpack_from(">H", data, at + STAT_SIZE + id_size)
        start = at + STAT_SIZE + id_size + (4 if flags & EXTENDED else 2)
        kept = b""
        if version == 4:
            dropped, start = _number(data, start)
            kept = name[: len(name) - dropped]
        end = data.find(b"\0", start)
        name = kept + data[start:end]
        if end < 0 or min(len(name), NAME_LENGTH) != flags & NAME_LENGTH:
            raise ValueError("the index is damaged")
        # Before version 4, an entry is padded to a multiple of eight bytes.
        at = end + 1 if version == 4 else at + (end - at + 8) // 8 * 8
        yield os.fsdecode(name)


def _number(data: mmap.mmap, at: int) -> tuple[int, int]:
    """git's integer of variable width, and where it ends."""
    value = 0
    for index in range(at, at + 4):
        value |= data[index] & 0x7F
        if data[index] < 0x80:
            return value, index + 1
        value = (value + 1) << 7
    raise ValueError("the index is damaged")
