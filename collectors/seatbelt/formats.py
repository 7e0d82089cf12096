"""The forms in which the unified log is printed and saved. One parser reads them all."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from collectors.records import Batch, Span
from collectors.seatbelt.output import DROPPED, HEADER, REFUSAL
from collectors.source import Clock, Format, Unreadable

if TYPE_CHECKING:
    from collectors.seatbelt.rows import LogParser

MARK = (
    r'\(\d+\) (?:System Policy: )?(?:deny|allow)[( ]|"(?:eventMessage|eventType|finished)" ?:'
    rf"|\(Sandbox\)|{HEADER}|{DROPPED}|{REFUSAL}"
)

# What is made of this much text stays in the processor's cache.
PIECE = 1 << 18
VERDICT = r"\(\d+\) (?:deny|allow)[( ]"
# A time, with its minute and its zone as groups, and a further time that has the same two.
TIME = r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d):[0-5]\d(?:\.\d+)?([+-]\d\d:?\d\d|Z|)"
SAME_MINUTE = r"\1:[0-5]\d(?:\.\d+)?\2"
# Going back to a rare letter is much quicker than to a quotation mark.
TIMESTAMP = r'p(?<="timestamp)" ?: ?"'
# For each style of output: the start of a row, a row with its {time}, and other lines that count.
STYLES = (
    (
        rf"\d{{4}}-\d\d-\d\d[ T].{{0,200}}?Sandbox: .{{0,200}}?{VERDICT}",
        r"{time}[ \t].*(?:\nCMD64_.*)?",
        r"[ \t]*\[?\{|log: |.*\d\) (?:System Policy: )?deny",
    ),
    (r'\{.*?"eventType" ?:', rf'\{{.*{TIMESTAMP}{{time}}".*', r"."),
    (
        r"\},\{(?=\n)",
        r'\},\{(?:\n  .*)*?\n  "timestamp" ?: "{time}".*(?:\n  .*)*',
        r".",
    ),
)


def new_parser() -> "LogParser":
    # Loading the parser takes time, and most commands never need it.
    from collectors.seatbelt.rows import LogParser

    return LogParser()


def _read(name: str, data: Iterator[bytes]) -> Iterator[Batch]:
    parser = new_parser()
    for block in map(io.BytesIO, data):
        while piece := block.read(PIECE) + block.readline():
            yield parser.read(piece)
    yield parser.read(b"", last=True)
    if parser.refusal or not parser.recognised:
        raise Unreadable(parser.refusal or "no known format was found in it")


def _minutes(pattern: bytes, rows: memoryview, _: Span) -> Iterator[float | None]:
    from collectors.seatbelt.rows import parse_time

    for minute, zone in map(re.Match.groups, re.finditer(pattern, rows)):
        yield parse_time(f"{minute.decode()}:00{zone.decode()}") if minute else None


def _clock(start: str, row: str, other: str) -> Clock:
    """One match takes all the rows of a minute."""
    first, further = row.replace("{time}", TIME), row.replace("{time}", SAME_MINUTE)
    pattern = rf"\n(?:{first}(?:\n{further})*|{other})"
    return Clock(rf"\n{start}".encode(), partial(_minutes, pattern.encode()))


CLOCKS = tuple(_clock(*style) for style in STYLES)
FORMATS = (Format(MARK.encode(), _read, loose=True, clocks=CLOCKS),)
