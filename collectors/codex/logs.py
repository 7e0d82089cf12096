"""Read a log of the proxy's verdicts from its cursor, across the daemon's restarts."""

import os
from contextlib import suppress

import msgspec
from msgspec import Raw

from collectors.caching import pattern
from collectors.codex.loglines import STAMP
from collectors.codex.verdicts import State, VerdictParser, time_of
from collectors.files import Position, blocks, open_regular
from collectors.listing import File
from collectors.reading import PARTLY_READ, Saved, is_full, saved_in
from collectors.records import Batch, Cursor

# A restart empties the daemon's log, and keeps its last 256 KiB under another name.
PREVIOUS, NEARLY_FULL, MOST_KEPT = ".previous", 252 << 10, 16 << 20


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
        start, stamp, batch = offset, file.stamp, parser.take()
        stream.seek(offset)
        for block in blocks(stream):
            if not block.finished:
                break
            parser.feed(block.data, after)
            offset += block.size
            batch.extend(parser.take())
            if is_full(batch, offset - start):
                stamp = PARTLY_READ
                break
        saved = Saved(
            Position.of(stream, offset), Raw(msgspec.json.encode(parser.state)), file.modified
        )
    batch.cursors.append(Cursor(file.name, stamp, msgspec.json.encode(saved)))
    return batch


def _read_previous(file: File, parser: VerdictParser, saved: Saved, was_emptied: bool) -> None:
    """Lines are lost unless those that were kept reach back to the last reading."""
    data, is_same_log = b"", False
    with suppress(FileNotFoundError), open_regular(file.path + PREVIOUS) as stream:
        data = stream.read(MOST_KEPT)
        is_same_log = was_emptied and Position.of(stream, saved.position.offset) == saved.position
    found = pattern(STAMP.encode()).search(data)
    first = time_of(found[0].decode()) if found else None
    reaches_back = is_same_log or (first is not None and first <= saved.modified)
    if (was_emptied or len(data) > NEARLY_FULL) and not reaches_back:
        end = first or file.modified
        start = min(saved.modified or end, end)
        parser.lose("a restart emptied the log of verdicts before all of it was read", start, end)
    parser.feed(data, parser.state.stamp)
