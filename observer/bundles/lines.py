"""The lines of a bundle. Every later release reads them: add optional fields, and change none."""

import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import date, datetime
from functools import lru_cache
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from collectors.endpoints import endpoint, split_endpoint
from observer.grants import domains

VERSION = 1
EPOCH = date(1970, 1, 1).toordinal()
# It stands for the part of a path that was left out.
CUT = "…"
PROJECT = "<project>"
# The source of a gap that is in all of them.
EVERY_SOURCE = "observer"
ON_THE_WEB = re.compile(rf"{domains.NAME.pattern}:(?:443|80)")

Count = Annotated[int, Meta(ge=0, le=10**9)]
Counts = dict[str, Count]
Name = Annotated[str, Meta(pattern=r"\A[A-Za-z0-9][A-Za-z0-9_.-]{0,63}\Z")]
Text = Annotated[str, Meta(max_length=8192)]
Word = Annotated[str, Meta(max_length=64)]
Time = Annotated[datetime, Meta(tz=True)]


class Line(Struct, tag_field="type", omit_defaults=True, gc=False):
    pass


class Header(Line, tag="observer-bundle"):
    """`sources` has the state of each, and `profiles` the id of each agent's directory.

    One of saved logs, or of one project or session, has an id for that `part`.
    """

    version: int
    machine: Name
    exported: Time
    start: Time
    end: Time
    sources: dict[Name, Name]
    profiles: dict[Name, Name]
    platform: Name | None = None
    part: Name | None = None


class Gap(Line, tag="gap"):
    """A stretch in which a source was blind, or whose records were `lost`.

    With no header, it names its `machine`, and has `version` and `lines` as a day's line does.
    """

    source: Name
    cause: Name
    start: Time
    end: Time
    machine: Name | None = None
    version: int | None = None
    lines: Count | None = None


class Denial(Struct, omit_defaults=True, gc=False):
    """Those of one kind, cause and target. The other fields are those of an example."""

    kind: Word
    cause: Word
    count: Count
    target: Text | None = None
    operation: Text | None = None
    process: Text | None = None
    inferred: bool = False
    alarm: bool = False
    command: Text | None = None
    earlier: Count = 0

    @property
    def key(self) -> tuple[str, str, str | None]:
        return self.kind, self.cause, self.target or self.operation


class Tally(Struct, omit_defaults=True, gc=False):
    """`hosts` is by outcome and then `host:port`, and `coverage` by `entrypoint/mode`."""

    commands: Counts = {}
    coverage: dict[str, Counts] = {}
    hosts: dict[str, Counts] = {}
    outside: Counts = {}


class Day(Line, tag="day"):
    """What one agent did on one UTC day. With no `denials`, they are unknown.

    Where the export began during the day, `earlier` has what each count stood at by then. A line
    with no header gives the `version` itself, and how many `lines` there are.
    """

    day: date
    machine: str
    agent: Word | None = None
    profile: str | None = None
    commands: Counts = {}
    coverage: dict[str, Counts] = {}
    hosts: dict[str, Counts] = {}
    outside: Counts = {}
    by_repository: list[str] = []
    denials: list[Denial] | None = None
    examples: dict[str, Text] = {}
    earlier: Tally | None = None
    version: int | None = None
    lines: Count | None = None


class End(Line, tag="end"):
    """`crc32` is that of the lines before it, without their line ends."""

    lines: int
    crc32: int


def is_endpoint(target: str) -> bool:
    """Whether it is a host, or a wildcard that a command declared, with or without a port."""
    if len(target) < 254 and ON_THE_WEB.fullmatch(target):
        return True
    host, port = split_endpoint(target)
    is_plain = endpoint(host, port) == target and (port is None or 0 < port < 65536)
    return is_plain and domains.is_host(host.removeprefix("*."))


@lru_cache(maxsize=1024)
def midnight(day: date) -> float:
    """When a UTC day starts."""
    return (day.toordinal() - EPOCH) * 86400.0


def encode(lines: Iterable[Line]) -> Iterator[bytes]:
    """A header and what follows it, with the end that shows them to be whole."""
    count = checksum = 0
    for line in lines:
        text = msgspec.json.encode(line)
        count, checksum = count + 1, zlib.crc32(text, checksum)
        yield text + b"\n"
    yield msgspec.json.encode(End(count, checksum)) + b"\n"
