"""Turn rows of the unified log, in any `log` style or copied from Console, into sightings."""

import re
import zlib
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import lru_cache
from itertools import chain

import msgspec
from msgspec import Struct

from collectors import jsontext
from collectors.records import Batch, Gap, Sighting
from collectors.redact import redact_command, redact_text
from collectors.seatbelt import output
from collectors.seatbelt.message import SYSTEM_POLICY, VERDICT, Message, classify, parse_message

SANDBOXD = "/usr/libexec/sandboxd"
HEADER = re.compile(output.HEADER)
REFUSAL = re.compile(output.REFUSAL)
POLICY = re.compile(r"S(?:andbox|ystem Policy): ")
REPEATS = re.compile(r"\d+ duplicate reports? for $")
STAMP = re.compile(r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)(\.\d+)?([+-]\d\d:?\d\d|Z)?")
ROW = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|\S+\s+\d\d:\d\d:\d\d\.\d|\w{3} +\d+ \d\d:\d\d")
# Who wrote a text row: `name[pid` (compact, syslog), `pid ttl name:` (default), or a column.
SENDER = re.compile(r"(?<!\S)([^\s\[\]]+)\[(\d+)| (\d+) +\d+ +([^:]+):|\d[+-]\d{4}\s+(\S[^\t]*)")
LEGACY = re.compile(r"(?:sandboxd|kernel)\[\d+\](?: \(\[\d+\]\))?: ")
BARE = re.compile(rf"[^\n]{{1,128}}?{VERDICT}")
TOOL_USE_ID = re.compile(r"(?:srv)?toolu_[\w-]+")
OPAQUE_ID = re.compile(r"(?=.*\d)[\w-]{16,}")
# Equal lines are counted among this many different ones.
REMEMBERED = 50_000


class Record(Struct, rename="camel"):
    """The fields that we use of a JSON row."""

    event_type: str | None = None
    event_message: str | None = None
    timestamp: str = ""
    mach_timestamp: int | None = None
    process_id: int | None = msgspec.field(name="processID", default=None)
    process_image_path: str | None = None
    finished: int | None = None


class Row(Struct, frozen=True, gc=False):
    """A message from a sender that cannot be forged. `identity` is equal in two copies of it."""

    message: Message
    time: float | None
    identity: str
    from_sandboxd: bool


class LogParser:
    """Feed it whole lines. It yields rows, and notes losses and whether it knew the format."""

    def __init__(self) -> None:
        self.recognised = False
        self.refusal: str | None = None
        self._losses: list[tuple[float | None, float | None, str]] = []
        self._lost: str | None = None
        self._time: float | None = None
        self._objects = jsontext.Objects()
        self._open: tuple[str, str] | None = None
        # The line after the open row: its tag, or the start of a report, whose rest is not needed.
        self._sequel = ""
        self._seen: dict[str, int] = {}
        self._times_forgotten = 0

    def read(self, data: bytes, last: bool = False) -> Batch:
        """What whole lines come to. Unless they are the `last`, a row may go on in the next."""
        rows: Iterable[Row] = self.feed(data.decode(errors="replace")) if data else ()
        if last:
            rows = chain(rows, self.close())
        sightings = [sighting for row in rows if (sighting := to_sighting(row))]
        return Batch(sightings=sightings, gaps=self.take_gaps())

    def feed(self, text: str) -> Iterator[Row]:
        for line in text.removesuffix("\n").split("\n"):
            if self._open:
                if self._continues(line):
                    self._sequel = self._sequel or line
                    continue
                if row := self._close_text():
                    yield row
            if self._objects.takes(line):
                if whole := self._objects.add(line):
                    yield from self._json(whole)
            else:
                self._line(line)

    def close(self) -> Iterator[Row]:
        if self._open and (row := self._close_text()):
            yield row
        if self._objects.inside:
            self.lose("the log ends in the middle of a row")
        self._advance(None)

    def lose(self, reason: str) -> None:
        self._lost = reason

    def take_gaps(self) -> list[Gap]:
        losses, self._losses = self._losses, []
        return [
            Gap(output.SOURCE, f"lost:{start}:{end}", start or end, end or start, reason)
            for start, end, reason in losses
        ]

    def _advance(self, time: float | None) -> None:
        if self._lost:
            self._losses.append((self._time, time, self._lost))
            self._lost = None
        self._time = time or self._time

    def _continues(self, line: str) -> bool:
        if line[:2] == "20" and line[4:5] == "-":
            return False
        if self._sequel.startswith("Violation:"):
            return not (ROW.match(line) or POLICY.search(line))
        return not self._sequel and line.startswith(("CMD64_", "Violation:"))

    def _line(self, line: str) -> None:
        if found := POLICY.search(line):
            start = found.start()
            if line.endswith(" for ", 0, start) and (repeats := REPEATS.search(line, 0, start)):
                start = repeats.start()
            self._open = line[:start], line[start:]
        elif line.startswith(output.DROPPED):
            self.recognised = True
            self.lose("the log dropped messages")
        elif HEADER.match(line):
            self.recognised = True
        elif REFUSAL.match(line):
            self.recognised, self.refusal = True, line.strip()
        elif found := LEGACY.search(line):
            self._open = line[: found.end()], line[found.end() :]
        elif ") " in line and not ROW.match(line) and BARE.match(line):
            self._open = "", line.strip()
        elif " deny(" in line and self.recognised:
            self.lose("a denial in the log could not be parsed")
        elif "(Sandbox)" in line or "[com.apple.sandbox" in line:
            self.recognised = True

    def _json(self, text: str) -> Iterator[Row]:
        try:
            found = jsontext.decode(_decoder, text)
        except jsontext.UNREADABLE:
            if self.recognised or '"eventType"' in text:
                self.lose("a row of the log could not be parsed")
            return
        for record in found if isinstance(found, list) else [found]:
            yield from self._record(record)

    def _record(self, record: Record) -> Iterator[Row]:
        if record.finished is not None:
            self.recognised = True
        if record.event_type is None and record.event_message is None:
            return
        self.recognised = True
        time = parse_time(record.timestamp)
        if record.event_type == "lossEvent":
            self.lose("the log dropped messages")
        self._advance(time)
        from_sandboxd = record.process_image_path == SANDBOXD
        if record.process_id != 0 and not from_sandboxd:
            return
        if message := self._message(record.event_message or ""):
            # Wall times differ between `show` and `stream`, and this clock does not.
            identity = str(record.mach_timestamp or record.timestamp)
            yield Row(message, time, identity, from_sandboxd)

    def _close_text(self) -> Row | None:
        assert self._open is not None
        (prefix, text), self._open = self._open, None
        if self._sequel:
            text, self._sequel = f"{text}\n{self._sequel}", ""
        time = parse_time(prefix)
        self._advance(time)
        sender = "kernel" if "kernel[0" in prefix[:48] else _sender(prefix)
        if sender not in ("kernel", "sandboxd"):
            self.recognised = True
        elif message := self._message(text):
            self.recognised = True
            identity = self._identity(prefix, text, dated=time is not None)
            return Row(message, time, identity, sender == "sandboxd" or message.report)
        return None

    def _identity(self, prefix: str, text: str, dated: bool) -> str:
        """Text times are coarse or absent, so equal lines are told apart by their number."""
        line = prefix + text
        if dated and line[:23] not in self._seen:
            self._seen, self._times_forgotten = {line[:23]: 0}, 0
        elif len(self._seen) > REMEMBERED:
            self._seen = {line[:23]: 0}
            self._times_forgotten += 1
        number = self._seen[line] = self._seen.get(line, 0) + 1
        # No number is given twice, though the count begins anew.
        return f"{prefix.strip()}#{number + (self._times_forgotten << 32)}"

    def _message(self, text: str) -> Message | None:
        message = parse_message(text)
        if message is None and " deny(" in text:
            self.recognised = True
            self.lose("a denial in the log could not be parsed")
        return message


_decoder = msgspec.json.Decoder(Record | list[Record])


def _sender(prefix: str) -> str:
    """The program that wrote a text row. A bare pasted message is taken at its word."""
    found = SENDER.search(prefix)
    if not found:
        return "kernel"
    name, pid = found[1] or found[4], found[2] or found[3]
    if name is None:
        later = SENDER.search(prefix, found.start(5))
        if not later or later[5]:
            return found[5].split()[0].rstrip(":")
        name, pid = later[1] or later[4], later[2] or later[3]
    return name if name != "kernel" or pid == "0" else "impostor"


@lru_cache(maxsize=4096)
def _second(stamp: str, zone: str | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp + (zone or "")).timestamp()
    except (ValueError, OverflowError):
        return None


def parse_time(text: str) -> float | None:
    """A time with no zone is local. A row with no date has no time."""
    found = STAMP.match(text)
    if not found:
        return None
    stamp, fraction, zone = found.groups()
    second = _second(stamp, zone)
    return second and second + float(fraction or 0)


def to_sighting(row: Row) -> Sighting | None:
    message = row.message
    if message.decision != "deny":
        return None
    call, command = None, None
    if payload := message.payload:
        if TOOL_USE_ID.fullmatch(payload):
            call = payload
        elif not OPAQUE_ID.fullmatch(payload) and "\ufffd" not in payload:
            command = redact_command(payload)
    repeats = message.count if message.duplicate else 0
    checksum = zlib.crc32(
        f"{message.process} {message.operation} {message.target} {repeats}".encode()
    )
    return Sighting(
        output.SOURCE,
        f"{row.identity}:{message.pid}:{checksum}",
        row.time,
        "sandboxd" if row.from_sandboxd else "kernel",
        *classify(message.operation, message.target, message.policy),
        message.operation,
        message.target and redact_text(message.target),
        redact_text(message.process),
        message.pid,
        message.count,
        SYSTEM_POLICY if message.policy == SYSTEM_POLICY else None,
        proof="tag" if message.tag and message.tag.startswith("CMD64_") else None,
        call=call,
        command=command,
    )
