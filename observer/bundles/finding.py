"""Tell bundles from other files, among those that `--from` names and in its directories."""

import os
import re
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec import Struct

from collectors import saved
from collectors.source import Source
from observer.errors import USAGE, Refusal

MARK = re.compile(
    rb'"type": ?"observer-bundle"|^(?:\xef\xbb\xbf)?\{ *"type": ?"day".*"machine"', re.MULTILINE
)
# In a directory, a file of such a name is meant for a bundle, whatever has become of it.
SUFFIXES = (".jsonl", ".ndjson", ".bundle", ".gz", ".zip", ".tar", ".tgz", ".zst", ".xz", ".bz2")
OPENING = b'{"type":"observer-bundle"'


class Found(Struct):
    """`strays` are a directory's other files. `flaws` says by name what could not be read."""

    files: list[str] = []
    strays: list[str] = []
    flaws: dict[str, str] = {}


def has_bundles(names: Sequence[str]) -> bool:
    return any(_is_directory(name) or _is_bundle(_start(name)) for name in names)


def refuse_logs(names: Sequence[str], sources: Sequence[Source]) -> None:
    """A log has no machine, so its work would count twice if a bundle has it too."""
    for name in names:
        if _is_directory(name) or _is_bundle(_start(name)):
            continue
        is_pipe = name == "-" or not os.path.isfile(name)
        if is_pipe or next(saved.read(name, sources))[0]:
            raise Refusal(
                f"--from takes bundles or saved logs, not both, and {name} is no bundle."
                " `observer export --from` makes one of a log.",
                USAGE,
            )


def find(names: Sequence[str]) -> Found:
    """In an order that does not depend on how they were given."""
    found, files = Found(), dict[object, str]()
    for name in sorted(set(names)):
        for path in _below(name, found) if _is_directory(name) else [name]:
            files.setdefault(_identity(path), path)
    found.files = sorted(files.values())
    return found


def _identity(path: str) -> object:
    """The same for each name of a file."""
    with suppress(OSError):
        status = os.stat(path)
        if status.st_ino:
            return status.st_dev, status.st_ino
    return path


def _below(directory: str, found: Found) -> Iterator[str]:
    def unreadable(error: OSError) -> None:
        found.flaws[error.filename] = f"cannot be read ({error.strerror})"

    walked = set()
    for parent, directories, names in os.walk(directory, onerror=unreadable, followlinks=True):
        walked.add(os.path.realpath(parent))
        visible = (name for name in sorted(directories) if not name.startswith("."))
        directories[:] = [d for d in visible if os.path.realpath(f"{parent}/{d}") not in walked]
        for path in (os.path.join(parent, name) for name in sorted(names) if name[0] != "."):
            if _may_be_bundle(path) if os.path.isfile(path) else not os.path.exists(path):
                yield path
            else:
                found.strays.append(path)


def _may_be_bundle(path: str) -> bool:
    if path.lower().endswith(SUFFIXES):
        return True
    start = _start(path)
    return _is_bundle(start) or OPENING.startswith(start.rstrip(b"\0\r\n"))


def _is_directory(name: str) -> bool:
    return name != "-" and os.path.isdir(name)


def _is_bundle(start: bytes) -> bool:
    return bool(MARK.search(start))


def _start(name: str) -> bytes:
    """Whoever reads the file next says why that cannot be done."""
    with suppress(OSError, zlib.error):
        start = saved.start_of(name)
        if start.startswith(saved.GZIP):
            return zlib.decompressobj(wbits=31).decompress(start, saved.SNIFFED)
        return start
    return b""
