"""Read transcripts and debug files from their cursors."""

import os
import time
from collections.abc import Iterator
from functools import partial
from typing import IO

import msgspec
from msgspec import Raw, Struct

from collectors.claude import transcript, verdicts
from collectors.claude.rows import Damaged, decode_row
from collectors.claude.source import File
from collectors.files import TOO_LONG, Position, blocks, open_regular
from collectors.parallel import spread, workers_for
from collectors.records import Batch, Cursor, Gap

Parser = transcript.TranscriptParser | verdicts.VerdictParser
Work = tuple[File, bytes | None]
# A transaction holds about this many records or files, and a large file is committed this often.
BATCH, FILES = 2000, 150
CHECKPOINT = 16 << 20
# Half a line is being written, unless it stays so for this long.
WRITING = 2


class Saved(Struct):
    """`pending_from` is an offset before which no call is still waiting for its result."""

    position: Position
    state: Raw
    modified: float
    pending_from: int = 0


def read_all(work: list[Work]) -> Iterator[Batch | str]:
    """A text is why a file could not be read."""
    work = sorted(work, key=lambda item: -item[0].size)
    unread = sum(file.size for file, cursor in work if not cursor)
    count = min(workers_for(unread), len(work))
    return spread([partial(_read_share, work[n::count]) for n in range(count)], Batch | str)


def _read_share(work: list[Work]) -> Iterator[Batch | str]:
    pooled = Batch()
    for file, cursor in work:
        try:
            for batch in read_file(file, cursor):
                pooled.extend(batch)
                if len(pooled) >= BATCH or len(pooled.cursors) >= FILES:
                    yield pooled
                    pooled = Batch()
        except FileNotFoundError:
            continue
        except OSError as error:
            yield f"{file.name}: {error.strerror}"
    yield pooled


def read_file(file: File, cursor: bytes | None) -> Iterator[Batch]:
    saved = msgspec.json.decode(cursor, type=Saved) if cursor else None
    is_transcript = file.name.endswith(".jsonl")
    with open_regular(file.path) as stream:
        if saved and (found := Position.of(stream, saved.position.offset)) != saved.position:
            # Keys make a second reading harmless. The client itself cuts rows off the end.
            if is_transcript and found.head != saved.position.head:
                reason = f"{os.path.basename(file.name)} was replaced or emptied"
                start, end = sorted((saved.modified, file.modified))
                yield Batch(gaps=[Gap("claude", f"replaced:{file.name}:{end}", start, end, reason)])
            saved = None
        parser = _parser(file, is_transcript, saved)
        yield from _follow(file, stream, parser, saved or Saved(Position(), Raw(), 0))


def _parser(file: File, is_transcript: bool, saved: Saved | None) -> Parser:
    state = saved.state if saved else b"{}"
    if is_transcript:
        name = os.path.basename(file.name)
        return transcript.TranscriptParser(
            name, msgspec.json.decode(state, type=transcript.State), file.modified
        )
    return verdicts.VerdictParser(file.name, msgspec.json.decode(state, type=verdicts.State))


def _follow(file: File, stream: IO[bytes], parser: Parser, last: Saved) -> Iterator[Batch]:
    def checkpoint(stamp: str) -> Batch:
        batch = parser.take()
        state = Raw(msgspec.json.encode(parser.state))
        saved = Saved(Position.of(stream, offset), state, file.modified, pending_from)
        batch.cursors.append(Cursor(file.name, stamp, msgspec.json.encode(saved)))
        return batch

    is_transcript = isinstance(parser, transcript.TranscriptParser)
    offset, pending_from = last.position.offset, last.pending_from
    committed, torn = offset, False
    if isinstance(parser, transcript.TranscriptParser) and parser.state.pending:
        _recall(stream, parser, pending_from, offset)
    stream.seek(offset)
    for block in blocks(stream):
        if not block.finished:
            torn = is_transcript and bool(block.data.strip() or block.overlong)
            if not torn or block.overlong or isinstance(decode_row(block.data), Damaged):
                break
            torn = False
        if block.overlong:
            parser.lose(TOO_LONG)
        else:
            parser.feed(block.data)
        offset += block.size
        if isinstance(parser, transcript.TranscriptParser) and not parser.state.pending:
            pending_from = offset
        if offset - committed >= CHECKPOINT:
            committed = offset
            yield checkpoint("")

    writing = torn and abs(time.time() - file.modified) < WRITING
    batch = checkpoint("" if writing else file.stamp)
    key = f"torn:{file.name}"
    if torn and not writing:
        assert isinstance(parser, transcript.TranscriptParser)
        start = min(parser.state.time or file.modified, file.modified)
        reason = f"the last line of {parser.name} is cut off"
        batch.gaps.append(Gap("claude", key, start, file.modified, reason))
    elif is_transcript:
        batch.healed.append(("claude", key))
    yield batch


def _recall(stream: IO[bytes], parser: transcript.TranscriptParser, start: int, end: int) -> None:
    stream.seek(start)
    for block in blocks(stream):
        parser.recall(block.data)
        if (start := start + block.size) >= end:
            return
