"""Read transcripts and debug files from their cursors."""

import os
import time
from collections.abc import Iterator
from typing import IO

import msgspec
from msgspec import Raw

from collectors.claude import transcript, verdicts
from collectors.claude.cursors import Saved
from collectors.claude.rows import Damaged, decode_row
from collectors.files import TOO_LONG, Position, blocks, open_regular
from collectors.listing import File
from collectors.parallel import spread
from collectors.records import Batch, Cursor, Gap

Parser = transcript.TranscriptParser | verdicts.VerdictParser
Work = tuple[File, bytes | None]
# A transaction holds about this many bytes or files, and a large file is committed this often.
SHARE, FILES = 6 << 20, 150
CHECKPOINT = 16 << 20
# Half a line is being written, unless it stays so for this long.
WRITING = 2


def read_all(work: list[Work]) -> Iterator[Batch | str]:
    """A text is why a file could not be read."""
    size = sum(file.size for file, cursor in work if not cursor)
    # Cores share the small files. A large one is read here, so that it is committed in parts.
    small = [item for item in work if item[0].size < CHECKPOINT]
    for results in spread(_read_together, _shares(small), size):
        yield from results
    yield from _read_each([item for item in work if item[0].size >= CHECKPOINT])


def _shares(work: list[Work]) -> list[list[Work]]:
    shares: list[list[Work]] = []
    size = 0
    for item in work:
        if not shares or size >= SHARE or len(shares[-1]) >= FILES:
            shares.append([])
            size = 0
        shares[-1].append(item)
        size += item[0].size
    return shares


def _read_together(work: list[Work]) -> list[Batch | str]:
    pooled, errors = Batch(), []
    for item in _read_each(work):
        if isinstance(item, str):
            errors.append(item)
        else:
            pooled.extend(item)
    return [pooled, *errors]


def _read_each(work: list[Work]) -> Iterator[Batch | str]:
    for file, cursor in work:
        try:
            yield from read_file(file, cursor)
        except FileNotFoundError:
            continue
        except OSError as error:
            yield f"{file.name}: {error.strerror}"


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
    if isinstance(parser, transcript.TranscriptParser) and parser.state.awaited:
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
        if isinstance(parser, transcript.TranscriptParser) and not parser.state.awaited:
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
        batch.healed.append(key)
    yield batch


def _recall(stream: IO[bytes], parser: transcript.TranscriptParser, start: int, end: int) -> None:
    stream.seek(start)
    for block in blocks(stream):
        parser.recall(block.data)
        if (start := start + block.size) >= end:
            return
