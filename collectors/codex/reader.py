"""Read rollouts and logs from their cursors."""

import glob
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, cast

import msgspec
from msgspec import Raw

from collectors.caching import pattern
from collectors.codex import logs, rows
from collectors.codex.rollout import RolloutParser
from collectors.codex.thread import SOURCE, State
from collectors.compression import Corrupt, Unpacked
from collectors.files import TOO_LONG, Block, Position, blocks, open_regular
from collectors.listing import File
from collectors.reading import BLOCK, PARTLY_READ, WRITING, Saved, is_full, saved_in
from collectors.records import Batch, Cursor, Gap

# A call gives control back within half a minute. After this long a silence, its client has died.
PATIENCE = 60
MAX_FORKS = 20
TIME_OF_DAY = rb"T[\d:.]{8,20}Z"
# Only this near its end is a file's state saved at every chance.
NEAR = 4 * BLOCK


def read_file(home: Path, proxied: bool, file: File, cursor: bytes | None) -> Batch:
    if file.name.endswith(".sqlite"):
        return logs.read_database(file, cursor)
    if not file.name.endswith((".jsonl", ".zst")):
        return logs.read_file(file, cursor, partial(_printed_stamps, home))
    # Keys make a second reading harmless, so a file that was moved or packed is just read again.
    name = os.path.basename(file.name).removesuffix(".zst")
    saved, gaps = saved_in(None if file.name.endswith(".zst") else cursor), []
    with open_regular(file.path) as stream:
        if (found := Position.of(stream, saved.position.offset)) != saved.position:
            if found.head != saved.position.head:
                start, end = sorted((saved.modified, file.modified))
                reason = f"{name} was replaced or emptied"
                gaps.append(Gap(SOURCE, f"replaced:{name}:{end}", start, end, reason))
            saved = saved_in(None)
        state = msgspec.json.decode(saved.state, type=State)
        parser = RolloutParser(name, state, proxied, partial(_inherited_rules, home))
        if saved.position.offset:
            state.rules_at = state.rules_at or (0, saved.position.offset)
            parser.recall_rules(_between(stream, *state.rules_at), state.rules_at[0] == 0)
        batch = _follow(file, stream, parser, saved)
    batch.gaps += gaps
    return batch


def _blocks(path: str, stream: IO[bytes]) -> Iterator[Block]:
    return blocks(cast(IO[bytes], Unpacked(stream)) if path.endswith(".zst") else stream, BLOCK)


def _between(stream: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    stream.seek(start)
    for block in blocks(stream, BLOCK):
        yield block.data[: end - start]
        if (start := start + block.size) >= end:
            return


def _follow(file: File, stream: IO[bytes], parser: RolloutParser, last: Saved) -> Batch:
    """The cursor stops where no call is open, since an open one needs text that none may hold."""
    is_packed, torn, batch = file.name.endswith(".zst"), False, Batch()
    offset = settled = last.position.offset
    state, stamp = last.state, file.stamp
    stream.seek(offset)
    try:
        for block in _blocks(file.path, stream):
            if not block.finished and (torn := _is_torn(block)):
                break
            if block.overlong:
                parser.lose(TOO_LONG)
            else:
                parser.feed(block.data)
                if parser.stated_rules:
                    parser.state.rules_at = offset, offset + block.size
            offset += block.size
            batch.extend(parser.take())
            full = is_full(batch, offset - last.position.offset)
            if parser.is_between_calls and not is_packed and (full or offset > file.size - NEAR):
                settled, state = offset, Raw(parser.saved_state())
                if full:
                    stamp = PARTLY_READ
                    break
    except Corrupt as error:
        parser.lose(str(error))

    silence = abs(time.time() - file.modified)
    batch.extend(parser.finish(file.modified, overdue=is_packed or silence > PATIENCE))
    if (torn and silence < WRITING) or (not parser.is_between_calls and silence < PATIENCE):
        # Time alone will change what the file means, so it is read again.
        stamp = ""
    saved = Saved(Position.of(stream, settled), state, file.modified)
    batch.cursors.append(Cursor(file.name, stamp, msgspec.json.encode(saved)))
    key = f"torn:{parser.name}"
    if torn and silence >= WRITING:
        start = min(parser.state.time or file.modified, file.modified)
        reason = f"the last line of {parser.name} is cut off"
        batch.gaps.append(Gap(SOURCE, key, start, file.modified, reason))
    else:
        batch.healed.append(key)
    return batch


def _is_torn(last: Block) -> bool:
    if last.overlong:
        return True
    return bool(last.data.strip()) and isinstance(rows.decode_row(last.data), rows.Damaged)


def _inherited_rules(home: Path, base: rows.Base) -> list[list[str]] | None:
    """A fork states the allow rules only when they differ from those of the thread it left."""
    for _ in range(MAX_FORKS):
        prefixes, earlier = None, None
        for row in _rows_of(home, base):
            if row.type == "session_meta":
                earlier = row.payload.history_base
            elif row.type == "world_state" and (stated := rows.prefixes_of(row)) is not None:
                prefixes = stated
        if prefixes is not None or earlier is None:
            return prefixes
        base = earlier
    return None


def _rows_of(home: Path, base: rows.Base) -> Iterator[rows.Row]:
    with suppress(OSError):
        for data in _text_of(home, base.thread_id):
            for row in rows.decode_rows(data):
                if isinstance(row, rows.Row):
                    if (row.ordinal or 0) >= base.end_ordinal_exclusive:
                        return
                    yield row


def _printed_stamps(home: Path, thread: str) -> set[bytes] | None:
    """The times of day in all that a thread's commands and model wrote, if that is on record."""
    try:
        return {t for data in _text_of(home, thread) for t in pattern(TIME_OF_DAY).findall(data)}
    except OSError:
        return None


def _text_of(home: Path, thread: str) -> Iterator[bytes]:
    name = f"rollout-*-{glob.escape(thread)}.jsonl*"
    places = (f"sessions/*/*/*/{name}", f"archived_sessions/{name}") if "/" not in thread else ()
    path = next((path for place in places for path in home.glob(place)), None)
    if path is None:
        raise FileNotFoundError(thread)
    with open_regular(path) as stream:
        yield from (block.data for block in _blocks(str(path), stream))
