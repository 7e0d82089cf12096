"""The forms in which Codex's evidence is saved."""

import os
from collections.abc import Iterator

from collectors.records import Batch
from collectors.source import Format, Unreadable


def _rollout(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    from collectors.codex import rollout, thread

    parser = rollout.RolloutParser(os.path.basename(name).removesuffix(".zst"), thread.State())
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.recognised:
        raise Unreadable("no line of it is a rollout's row")
    yield parser.finish(None, overdue=True)


def _log(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    from collectors.codex import verdicts

    parser = verdicts.VerdictParser(os.path.basename(name), verdicts.State())
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.recognised:
        raise Unreadable("it is a log of Codex without the proxy's verdicts, which need RUST_LOG")


ROLLOUT_ROW = (
    rb'(?m)^[ \t]*\{(?=.*"payload": ?\{)'
    rb'(?=.*"type": ?"(?:session_meta|turn_context|response_item|event_msg)")'
)
FORMATS = (
    Format(ROLLOUT_ROW, _rollout, has_title=True),
    Format(rb"(?m)^(?:\d{4}-\S+Z +[A-Z]{4,5} .{0,2000}?\bcodex_\w+[.:]|OpenAI Codex v\d)", _log),
)
