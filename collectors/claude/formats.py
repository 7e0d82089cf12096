"""The forms in which Claude Code's evidence is saved."""

import os
from collections.abc import Iterator

from collectors.records import Batch
from collectors.source import Format, Unreadable


def _transcript(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    from collectors.claude.transcript import TranscriptParser

    parser = TranscriptParser(os.path.basename(name))
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.recognised:
        raise Unreadable("no line of it is a transcript row")


def _debug_log(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    from collectors.claude.verdicts import VerdictParser

    parser = VerdictParser(name)
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.has_verdicts:
        raise Unreadable("it is a debug log without the proxy's lines, which need SRT_DEBUG=1")


def _srt(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    from collectors.claude import srt

    return srt.read(name, data)


# Codex's rows can have a `user` type too, deep inside.
TRANSCRIPT_ROW = (
    rb'(?m)^[ \t]*\{(?!.*"type": ?"(?:response_item|event_msg)")'
    rb'(?=".*"sessionId": ?"|.*"type": ?"(?:user|assistant)")'
)
SRT = Format(rb"(?m)^\[SandboxDebug\] (?:Command string mode \(-c\)|Original command): ", _srt)
FORMATS = (
    Format(TRANSCRIPT_ROW, _transcript, has_title=True),
    SRT,
    Format(rb"(?m)^(?:\d{4}-\S+Z .{0,30})?\[(?:SandboxDebug|Stall)\] ", _debug_log, wider=SRT),
)
