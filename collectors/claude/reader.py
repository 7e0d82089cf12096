"""Read transcripts and debug files from their cursors."""

import os
import time
from typing import IO

import msgspec
from msgspec import Raw

from collectors.claude import transcript, verdicts
from collectors.claude.rows import Damaged, decode_row
from collectors.claude.state import State
from collectors.files import TOO_LONG, Position, blocks, open_regular
from collectors.listing import File
from collectors.reading import BLOCK, PARTLY_READ, WRITING, Saved, is_full, saved_in
from collectors.records import Batch, Cursor, Gap

Parser = transcript.TranscriptParser | verdicts.VerdictParser
# The parser's records are taken and counted after this many blocks.
BLOCKS_AT_ONCE = 8


def read_file(file: File, cursor: bytes | None) -> Batch:
    saved, gaps = saved_in(cursor), []
    is_transcript = file.name.endswith(".jsonl")
    with open_regular(file.path) as stream:
        if cursor and (found := Position.of(stream, saved.position.offset)) != saved.position:
            # Keys make a second reading harmless. The client itself cuts rows off the end.
            if is_transcript and found.head != saved.position.head:
                reason = f"{os.path.basename(file.name)} was replaced or emptied"
                start, end = sorted((saved.modified, file.modified))
                gaps.append(Gap("claude", f"replaced:{file.name}:{end}", start, end, reason))
            saved = saved_in(None)
        batch = _follow(file, stream, _parser(file, is_transcript, saved.state), saved)
    batch.gaps += gaps
    return batch


def _parser(file: File, is_transcript: bool, state: Raw) -> Parser:
    if is_transcript:
        name = os.path.basename(file.name)
        return transcript.TranscriptParser(
            name, msgspec.json.decode(state, type=State), file.modified
        )
    return verdicts.VerdictParser(file.name, msgspec.json.decode(state, type=verdicts.State))


def _follow(file: File, stream: IO[bytes], parser: Parser, last: Saved) -> Batch:
    is_transcript = isinstance(parser, transcript.TranscriptParser)
    offset, stamp, torn = last.position.offset, file.stamp, False
    # For each awaited call, an offset at or before its row.
    awaited = dict.fromkeys(_awaited(parser), last.pending_from)
    if isinstance(parser, transcript.TranscriptParser) and awaited:
        awaited |= _recall(stream, parser, last.pending_from, offset)
    stream.seek(offset)
    batch = Batch()
    for number, block in enumerate(blocks(stream, BLOCK), 1):
        if number % BLOCKS_AT_ONCE == 0 and not _is_in_gap(parser):
            batch.extend(parser.take())
        if is_full(batch, offset - last.position.offset):
            stamp = PARTLY_READ
            break
        if not block.finished:
            torn = is_transcript and bool(block.data.strip() or block.overlong)
            if not torn or block.overlong or isinstance(decode_row(block.data), Damaged):
                break
            torn = False
        if block.overlong:
            parser.lose(TOO_LONG)
        else:
            parser.feed(block.data)
        awaited = {call: awaited.get(call, offset) for call in _awaited(parser)}
        offset += block.size

    writing = torn and abs(time.time() - file.modified) < WRITING
    batch.extend(parser.take())
    state, pending_from = msgspec.json.encode(parser.state), min(awaited.values(), default=offset)
    saved = Saved(Position.of(stream, offset), Raw(state), file.modified, pending_from)
    batch.cursors.append(Cursor(file.name, "" if writing else stamp, msgspec.json.encode(saved)))
    key = f"torn:{file.name}"
    if torn and not writing:
        assert isinstance(parser, transcript.TranscriptParser)
        start = min(parser.state.time or file.modified, file.modified)
        reason = f"the last line of {parser.name} is cut off"
        batch.gaps.append(Gap("claude", key, start, file.modified, reason))
    elif is_transcript:
        batch.healed.append(key)
    return batch


def _is_in_gap(parser: Parser) -> bool:
    """Taken before its next row, a gap would run to the file's end."""
    return isinstance(parser, transcript.TranscriptParser) and bool(parser.state.damage)


def _awaited(parser: Parser) -> set[str]:
    return parser.state.awaited if isinstance(parser, transcript.TranscriptParser) else set()


def _recall(
    stream: IO[bytes], parser: transcript.TranscriptParser, start: int, end: int
) -> dict[str, int]:
    """Give the parser the awaited calls again, and tell the offset of the block that has each."""
    found: dict[str, int] = {}
    stream.seek(start)
    for block in blocks(stream, BLOCK):
        found |= dict.fromkeys(parser.recall(block.data), start)
        if (start := start + block.size) >= end:
            break
    return found
