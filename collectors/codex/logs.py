"""Read the proxy's verdicts from a cursor: in a log, across restarts, or in Codex's database."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Raw

from collectors.caching import pattern
from collectors.codex.loglines import STAMP, VERDICTS
from collectors.codex.verdicts import Printed, State, VerdictParser, time_of
from collectors.files import Position, blocks, open_regular
from collectors.listing import File
from collectors.reading import PARTLY_READ, Saved, is_full, saved_in
from collectors.records import Batch, Cursor

# A restart empties the daemon's log, and keeps its last 256 KiB under another name.
PREVIOUS, NEARLY_FULL, MOST_KEPT = ".previous", 252 << 10, 16 << 20
# Seconds in which Codex writes to its rollout what it has printed.
PERSISTING = 0.25
# The URL of the request comes before this, and is not looked at.
DECISION = b'event.name="codex.network_proxy.policy_decision" '
DECISIONS = """SELECT CAST(feedback_log_body AS BLOB) FROM logs WHERE id > ? AND id <= ?
    AND thread_id IS NULL AND target = ? ORDER BY id"""


def read_file(file: File, cursor: bytes | None, printed: Printed) -> Batch:
    @cache
    def once_persisted(thread: str) -> set[bytes] | None:
        if abs(time.time() - os.stat(file.path).st_mtime) < PERSISTING:
            time.sleep(PERSISTING)
        return printed(thread)

    saved = saved_in(cursor)
    state = msgspec.json.decode(saved.state, type=State)
    parser = VerdictParser(os.path.basename(file.name), state, once_persisted)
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
            once_persisted.cache_clear()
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


def read_database(file: File, cursor: bytes | None) -> Batch:
    """It keeps only some verdicts and vouches for none, so one that cannot be read is no gap."""
    saved = saved_in(cursor)
    parser = VerdictParser(file.name, msgspec.json.decode(saved.state, type=State))
    # A reader would leave a journal beside a database that nobody has open.
    mode = "mode=ro" if os.path.exists(f"{file.path}-wal") else "immutable=1"
    try:
        uri = f"{Path(file.path).absolute().as_uri()}?{mode}"
        with closing(sqlite3.connect(uri, timeout=0.1, uri=True)) as database:
            newest = database.execute("SELECT coalesce(max(id), 0) FROM logs").fetchone()[0]
            last = saved.pending_from if saved.pending_from <= newest else 0
            for (body,) in database.execute(DECISIONS, (last, newest, VERDICTS)):
                _, is_decision, fields = (body or b"").rpartition(DECISION)
                if is_decision and (stamp := pattern(STAMP.encode()).search(fields)):
                    parser.sample(stamp[0].decode(), fields)
    except sqlite3.Error:
        return Batch()
    batch = parser.take()
    saved = Saved(Position(), Raw(msgspec.json.encode(parser.state)), file.modified, newest)
    batch.cursors.append(Cursor(file.name, file.stamp, msgspec.json.encode(saved)))
    return batch
