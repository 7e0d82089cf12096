"""Read a log of the proxy's verdicts from its cursor, across the daemon's restarts."""

import os
from contextlib import suppress

import msgspec
from msgspec import Raw

from collectors.caching import pattern
from collectors.codex.verdicts import State, VerdictParser, time_of
from collectors.files import Position, blocks, open_regular
from collectors.listing import File
from collectors.reading import PART, PARTLY_READ, Saved, saved_in
from collectors.records import Batch, Cursor

# A restart empties the daemon's log, and keeps at most this much of its end under another name.
PREVIOUS, KEPT = ".previous", 256 << 10
STAMP = rb"\d{4}-\d\d-\d\dT[\d:.]{8,20}Z"


def read_file(file: File, cursor: bytes | None) -> Batch:
    saved = saved_in(cursor)
    parser = VerdictParser(
        os.path.basename(file.name), msgspec.json.decode(saved.state, type=State)
    )
    with open_regular(file.path) as stream:
        offset, after = saved.position.offset, ""
        was_emptied = Position.of(stream, offset) != saved.position
        if was_emptied or not offset:
            _read_previous(file, parser, saved, was_emptied)
            offset, after = 0, parser.state.stamp
        start, stamp = offset, file.stamp
        stream.seek(offset)
        for block in blocks(stream):
            if not block.finished:
                break
            parser.feed(block.data, after)
            offset += block.size
            if offset - start >= PART:
                stamp = PARTLY_READ
                break
        saved = Saved(
            Position.of(stream, offset), Raw(msgspec.json.encode(parser.state)), file.modified
        )
    batch = parser.take()
    batch.cursors.append(Cursor(file.name, stamp, msgspec.json.encode(saved)))
    return batch


def _read_previous(file: File, parser: VerdictParser, saved: Saved, was_emptied: bool) -> None:
    """Lines are lost unless those that were kept reach back to the last reading."""
    data = b""
    with suppress(FileNotFoundError), open_regular(file.path + PREVIOUS) as stream:
        data = stream.read(PART)
    found = pattern(STAMP).search(data)
    first = time_of(found[0].decode()) if found else None
    is_cut = len(data) > KEPT - 4096
    if (was_emptied or is_cut) and not (first and first <= saved.modified + 0.1):
        end = first or file.modified
        start = min(saved.modified or end, end)
        parser.lose("a restart emptied the log of verdicts before all of it was read", start, end)
    parser.feed(data, parser.state.stamp)
