"""The forms in which the unified log is printed and saved. One parser reads them all."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from collectors.records import Batch
from collectors.seatbelt.output import DROPPED, HEADER, REFUSAL
from collectors.source import Format, Unreadable

if TYPE_CHECKING:
    from collectors.seatbelt.rows import LogParser

MARK = (
    r'\(\d+\) (?:System Policy: )?(?:deny|allow)[( ]|"(?:eventMessage|eventType|finished)" ?:'
    rf"|\(Sandbox\)|{HEADER}|{DROPPED}|{REFUSAL}"
)


def new_parser() -> "LogParser":
    # Loading the parser takes time, and most commands never need it.
    from collectors.seatbelt.rows import LogParser

    return LogParser()


def _read(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    parser = new_parser()
    yield from map(parser.read, data)
    yield parser.read(b"", last=True)
    if parser.refusal or not parser.recognised:
        raise Unreadable(parser.refusal or "no known format was found in it")


FORMATS = (Format(MARK.encode(), _read, loose=True),)
