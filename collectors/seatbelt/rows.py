"""Turn rows of the unified log, in any `log` style or copied from Console, into sightings."""

import re
from datetime import datetime
from functools import lru_cache

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from collectors import jsontext
from collectors.records import Batch, Gap, Route, Sighting
from collectors.seatbelt import output
from collectors.seatbelt.message import VERDICT
from collectors.seatbelt.sightings import sighting_in

SANDBOXD = "/usr/libexec/sandboxd"
HEADER = re.compile(output.HEADER)
REFUSAL = re.compile(output.REFUSAL)
POLICY = re.compile(r"S(?:andbox|ystem Policy): ")
REPEATS = re.compile(r"\d+ duplicate reports? for $")
STAMP = re.compile(
    r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d):([0-5]\d(?:\.\d+)?)([+-]\d\d:?\d\d|Z)?", re.ASCII
)
# The columns in which `log` names the kernel: in the compact and syslog styles, and in its default.
KERNEL = r"[\w.-]++ ++kernel\[0(?::\w++)?\]:?|0x\w++ ++\w++ ++0x\w++ ++0 ++0 ++kernel:"
# Such a row: all before its message, the three parts of its time, its message, and any tag.
KERNEL_ROW = re.compile(
    rf"^({STAMP.pattern} ++(?:{KERNEL}) (?:\(Sandbox\) )?)"
    rf"((?:\d++ duplicate reports? for )?{POLICY.pattern}.*)(?:\n(CMD64_.*))?\n?",
    re.ASCII | re.MULTILINE,
)
ROW = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d|\S+\s+\d\d:\d\d:\d\d\.\d|\w{3} +\d+ \d\d:\d\d")
# Who wrote a text row: `name[pid` (compact, syslog), `pid ttl name:` (default), or a column.
SENDER = re.compile(r"(?<!\S)([^\s\[\]]+)\[(\d+)| (\d+) +\d+ +([^:]+):|\d[+-]\d{4}\s+(\S[^\t]*)")
LEGACY = re.compile(r"(?:sandboxd|kernel)\[\d+\](?: \(\[\d+\]\))?: ")
BARE = re.compile(rf"[^\n]{{1,128}}?{VERDICT}")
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


class LogParser:
    """Feed it whole lines. It gives sightings and losses, and notes whether it knew the format."""

    def __init__(self) -> None:
        self.recognised = False
        self.refusal: str | None = None
        self._batch = Batch()
        self._lost: str | None = None
        self._time: float | None = None
        self._objects = jsontext.Objects()
        # A text row that may go on: all before its message, the message, its time and its sender.
        self._open: tuple[str, str, float | None, str] | None = None
        # The line after the open row: its tag, or the start of a report, whose rest is not needed.
        self._sequel = ""
        self._moment = ""
        self._seen: dict[str, int] = {}
        self._times_forgotten = 0

    def read(self, data: bytes, last: bool = False) -> Batch:
        """What whole lines come to. Unless they are the `last`, a row may go on in the next."""
        self._feed(data.decode(errors="replace"))
        if last:
            self._close_text()
            if self._objects.inside:
                self._lost = "the log ends in the middle of a row"
            self._advance(None)
        batch, self._batch = self._batch, Batch()
        return batch

    def _feed(self, text: str) -> None:
        """One pass finds the rows of the kernel. What lies between them is read line by line."""
        parts = iter(KERNEL_ROW.split(text) if " kernel" in text else [text])
        self._lines(next(parts))
        for prefix, minute, seconds, zone, message, tag, rest in zip(*[parts] * 7, strict=True):
            if self._objects.inside:
                self._lines(f"{prefix}{message}\n{rest}")
                continue
            self._close_text()
            self._open = prefix, message, _time_of(minute, seconds, zone), "kernel"
            self._sequel = tag or ""
            if rest:
                self._lines(rest)

    def _lines(self, text: str) -> None:
        for line in self._objects.lines(text) if text else ():
            if self._open and self._continues(line):
                self._sequel = self._sequel or line
                continue
            self._close_text()
            if not self._objects.takes(line):
                self._line(line)
            elif whole := self._objects.add(line):
                self._json(whole)

    def _advance(self, time: float | None) -> None:
        if self._lost:
            start, end = self._time, time
            gap = Gap(output.SOURCE, f"lost:{start}:{end}", start or end, end or start, self._lost)
            self._batch.gaps.append(gap)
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
            self._open_text(line[:start], line[start:])
        elif line.startswith(output.DROPPED):
            self.recognised, self._lost = True, "the log dropped messages"
        elif HEADER.match(line):
            self.recognised = True
        elif REFUSAL.match(line):
            self.recognised, self.refusal = True, line.strip()
        elif found := LEGACY.search(line):
            self._open_text(line[: found.end()], line[found.end() :])
        elif ") " in line and not ROW.match(line) and BARE.match(line):
            self._open_text("", line.strip())
        elif " deny(" in line and self.recognised:
            self._lost = "a denial in the log could not be parsed"
        elif "(Sandbox)" in line or "[com.apple.sandbox" in line:
            self.recognised = True

    def _json(self, text: str) -> None:
        try:
            found = jsontext.decode(_decoder, text)
        except jsontext.UNREADABLE:
            if self.recognised or '"eventType"' in text:
                self._lost = "a row of the log could not be parsed"
            return
        for record in found if isinstance(found, list) else [found]:
            self._record(record)

    def _record(self, record: Record) -> None:
        if record.finished is not None:
            self.recognised = True
        if record.event_type is None and record.event_message is None:
            return
        self.recognised = True
        time = parse_time(record.timestamp)
        if record.event_type == "lossEvent":
            self._lost = "the log dropped messages"
        self._advance(time)
        from_sandboxd = record.process_image_path == SANDBOXD
        if record.process_id != 0 and not from_sandboxd:
            return
        if said := self._message(record.event_message or ""):
            # Wall times differ between `show` and `stream`, and this clock does not.
            key = f"{record.mach_timestamp or record.timestamp}{said.key}"
            self._add(said, key, time, "sandboxd" if from_sandboxd else "kernel")

    def _open_text(self, prefix: str, text: str) -> None:
        self._open = prefix, text, parse_time(prefix), _sender(prefix)

    def _close_text(self) -> None:
        if self._open is None:
            return
        (prefix, text, time, sender), self._open = self._open, None
        if self._sequel:
            text, self._sequel = f"{text}\n{self._sequel}", ""
        self._advance(time)
        if sender not in ("kernel", "sandboxd"):
            self.recognised = True
        elif said := self._message(text):
            key = f"{prefix.strip()}#{self._number(prefix + text, time)}{said.key}"
            self._add(said, key, time, "sandboxd" if sender == "sandboxd" else said.route)

    def _number(self, line: str, time: float | None) -> int:
        """Text times are coarse or absent, so equal lines are told apart by their number."""
        moment = line[:23]
        if time is not None and moment != self._moment:
            self._moment, self._seen, self._times_forgotten = moment, {line: 1}, 0
            return 1
        if len(self._seen) >= REMEMBERED:
            self._moment, self._seen = moment, {}
            self._times_forgotten += 1
        number = self._seen[line] = self._seen.get(line, 0) + 1
        # No number is given twice, though the count begins anew.
        return number + (self._times_forgotten << 32)

    def _message(self, text: str) -> Sighting | None:
        said = sighting_in(text)
        if said is not None:
            self.recognised = True
        elif " deny(" in text:
            self.recognised, self._lost = True, "a denial in the log could not be parsed"
        return said

    def _add(self, said: Sighting, key: str, time: float | None, route: Route) -> None:
        if said.verdict == "denied":
            self._batch.sightings.append(replace(said, key=key, time=time, route=route))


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
def _minute(stamp: str, zone: str | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp + (zone or "")).timestamp()
    except (ValueError, OverflowError):
        return None


def _time_of(minute: str, seconds: str, zone: str | None) -> float | None:
    start = _minute(minute, zone)
    return start and start + float(seconds)


def parse_time(text: str) -> float | None:
    """A time with no zone is local. A row with no date has no time."""
    found = STAMP.match(text)
    return _time_of(*found.groups()) if found else None
