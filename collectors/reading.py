"""Read those of an agent's files that have changed, each from its cursor, on several cores."""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec
from msgspec import Raw, Struct

from collectors.files import Position
from collectors.listing import File
from collectors.parallel import spread
from collectors.records import Batch, Ledger, Unobservable

# Reads on from a cursor. After about `PART` bytes it stops, and stamps its cursor `PARTLY_READ`.
ReadFile = Callable[[File, bytes | None], Batch]
Work = tuple[File, bytes | None]
PART = 16 << 20
PARTLY_READ = "partly read"
# A transaction holds about this many bytes or files.
SHARE, FILES = 6 << 20, 150
UNREADABLE = "make it a regular file or directory that you can read"


class Saved(Struct):
    """`pending_from` is an offset before which no call still awaits its result or a retry."""

    position: Position
    state: Raw
    modified: float
    pending_from: int = 0


def saved_in(cursor: bytes | None) -> Saved:
    return msgspec.json.decode(cursor, type=Saved) if cursor else Saved(Position(), Raw(b"{}"), 0)


def read_changed(
    files: list[File], ledger: Ledger, errors: list[str], load: Callable[[], ReadFile]
) -> Iterator[Batch | Unobservable]:
    """`errors` gets why a file could not be read. Often nothing is new, and no parser is loaded."""
    stamps = ledger.stamps()
    changed = {file.name: file for file in files if stamps.get(file.name) != file.stamp}
    work = [(file, ledger.cursor(name)) for name, file in changed.items()]
    while work:
        shares, size = _shares(work)
        work = []
        for batch, failures in spread(partial(_read_together, load()), shares, size):
            errors += failures
            work += [(changed[c.name], c.state) for c in batch.cursors if c.stamp == PARTLY_READ]
            yield batch
    if errors:
        more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
        yield Unobservable(errors[0] + more, UNREADABLE)


def _shares(work: list[Work]) -> tuple[list[list[Work]], int]:
    """The work in shares, and how many bytes they read in all."""
    shares: list[list[Work]] = []
    sizes: list[int] = []
    for file, cursor in work:
        if not shares or sizes[-1] >= SHARE or len(shares[-1]) >= FILES:
            shares.append([])
            sizes.append(0)
        shares[-1].append((file, cursor))
        sizes[-1] += min(abs(file.size - saved_in(cursor).position.offset), PART)
    return shares, sum(sizes)


def _read_together(read_file: ReadFile, share: list[Work]) -> tuple[Batch, list[str]]:
    pooled, errors = Batch(), []
    for file, cursor in share:
        try:
            pooled.extend(read_file(file, cursor))
        except FileNotFoundError:
            continue
        except OSError as error:
            errors.append(f"{file.name}: {error.strerror}")
    return pooled, errors
