"""Read those of an agent's files that have changed, each from its cursor, on several cores."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import partial

import msgspec
from msgspec import Raw, Struct

from collectors.files import Position
from collectors.listing import File, describe
from collectors.records import Batch, Ledger, Unobservable

# Reads on from a cursor. Once it `is_full` it stops, and stamps its cursor `PARTLY_READ`.
ReadFile = Callable[[File, bytes | None], Batch]
Work = tuple[File, bytes | None]
# The most bytes and records of one part of a file. Several parts are in memory at once.
PART, RECORDS = 64 << 20, 8000
PARTLY_READ = "partly read"
# A share is what one core reads for one transaction.
SMALLEST_SHARE, LARGEST_SHARE, FILES = 4 << 20, 32 << 20, 200
# Half a line is being written, unless it stays so for this long.
WRITING = 2
# Blocks this small stay in the processor's cache, and reuse their memory.
BLOCK = 96 << 10
UNREADABLE = "make it a regular file or directory that you can read"


class Saved(Struct):
    """`pending_from` is an offset before which no call still awaits its result or a retry."""

    position: Position
    state: Raw
    modified: float
    pending_from: int = 0


def saved_in(cursor: bytes | None) -> Saved:
    return msgspec.json.decode(cursor, type=Saved) if cursor else Saved(Position(), Raw(b"{}"), 0)


def described(paths: Iterable[str], errors: list[str]) -> list[File]:
    """Those of the files that are there. `errors` gets why one could not be looked at."""
    files = []
    for path in paths:
        try:
            files.append(describe(path, os.stat(path)))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            errors.append(f"{path}: {error.strerror}")
    return files


def is_full(batch: Batch, size: int = 0) -> bool:
    """`size` is how many bytes were read for it."""
    records = len(batch.sightings) + len(batch.commands) + len(batch.captures) + len(batch.gaps)
    return size >= PART or records >= RECORDS


def read_changed(
    files: list[File], ledger: Ledger, errors: list[str], load: Callable[[], ReadFile]
) -> Iterator[Batch | Unobservable]:
    """`errors` gets why a file could not be read. Often nothing is new, and nothing is loaded."""
    stamps = ledger.stamps()
    changed = {file.name: file for file in files if stamps.get(file.name) != file.stamp}
    work = [(file, ledger.cursor(n) if n in stamps else None) for n, file in changed.items()]
    while work:
        from collectors.parallel import spread

        shares, size = _shares(work)
        work = []
        for batch, failures, unread in spread(partial(_read_together, load()), shares, size):
            errors += failures
            work += unread
            work += [(changed[c.name], c.state) for c in batch.cursors if c.stamp == PARTLY_READ]
            yield batch
    if errors:
        more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
        yield Unobservable(errors[0] + more, UNREADABLE)


def _shares(work: list[Work]) -> tuple[list[list[Work]], int]:
    """The work in shares, and its size. They shrink, so that the cores finish together."""
    sizes = [min(abs(file.size - saved_in(cursor).position.offset), PART) for file, cursor in work]
    shares: list[list[Work]] = []
    left, room = sum(sizes), 0
    for item, size in sorted(zip(work, sizes, strict=True), key=lambda pair: -pair[1]):
        if room <= 0 or len(shares[-1]) >= FILES:
            shares.append([])
            room = min(max(left // 4, SMALLEST_SHARE), LARGEST_SHARE)
        shares[-1].append(item)
        left, room = left - size, room - size
    return shares, sum(sizes)


def _read_together(read_file: ReadFile, share: list[Work]) -> tuple[Batch, list[str], list[Work]]:
    """The records, why files could not be read, and the work for which there was no room."""
    pooled, errors, waiting = Batch(), [], iter(share)
    for file, cursor in waiting:
        try:
            pooled.extend(read_file(file, cursor))
        except FileNotFoundError:
            continue
        except OSError as error:
            errors.append(f"{file.name}: {error.strerror}")
        if is_full(pooled):
            break
    return pooled, errors, list(waiting)
