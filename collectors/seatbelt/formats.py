"""The forms in which the unified log is saved. One parser reads them all."""

from collections.abc import Iterator

from collectors.records import Batch
from collectors.seatbelt.rows import LogParser, to_batch
from collectors.source import Format, Unreadable

MARK = (
    rb'\(\d+\) (?:System Policy: )?(?:deny|allow)[( ]|"(?:eventMessage|eventType|finished)" ?:'
    rb"|\(Sandbox\)|Filtering the log data|Skipping info and debug|Timestamp +(?:Ty|Thr|\()"
    rb"|=== Messages dropped|log: (?:Cannot run|Must be admin|Could not open)"
)


def _read(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    parser = LogParser()
    for block in data:
        yield to_batch(parser, parser.feed(block.decode(errors="replace")))
    yield to_batch(parser, parser.close())
    if parser.refusal or not parser.recognised:
        raise Unreadable(parser.refusal or "no known format was found in it")


FORMATS = (Format(MARK, _read, loose=True),)
