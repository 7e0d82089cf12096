"""Turn journal entries, from the library or from JSON and export output, into audit records."""

import re
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import Struct, field

from collectors import jsontext
from collectors.audit.joiner import Joiner
from collectors.audit.records import Record, number, parse_line, type_name
from collectors.records import Batch

FIELDS = ("MESSAGE", "_TRANSPORT", "_AUDIT_ID", "_SOURCE_REALTIME_TIMESTAMP")
EXPORTED = {*FIELDS, "__REALTIME_TIMESTAMP", "__CURSOR"}
FIELD_NAME = re.compile(rb"[A-Z_][A-Z\d_]{0,63}")
MAX_FIELD = 1 << 16
BATCH = 20_000


class Entry(Struct, gc=False):
    """Only MESSAGE is parsed: the fields that journald decodes from it are inconsistent."""

    message: str | list[int] | None = field(name="MESSAGE", default=None)
    transport: str | None = field(name="_TRANSPORT", default=None)
    serial: str | None = field(name="_AUDIT_ID", default=None)
    source_time: str | None = field(name="_SOURCE_REALTIME_TIMESTAMP", default=None)
    received: str | None = field(name="__REALTIME_TIMESTAMP", default=None)
    cursor: str | None = field(name="__CURSOR", default=None)

    @property
    def time(self) -> float:
        return (number(self.received) or 0) / 1e6


decoder = msgspec.json.Decoder(Entry)
_saved = msgspec.json.Decoder(Entry | list[Entry])


def add(joiner: Joiner, entry: Entry) -> None:
    """Any program can write to the other transports, so only the kernel's two are read."""
    message = entry.message or ""
    if not isinstance(message, str):
        message = bytes(byte & 0xFF for byte in message).decode(errors="replace")
    if entry.transport == "audit":
        joiner.unlimited = True
        micros = number(entry.source_time or entry.received) or 0
        kind, _, body = message.partition(" ")
        event = f"{micros // 1_000_000}.{micros // 1000 % 1000:03}:{entry.serial}"
        joiner.add(Record(type_name(kind), event, body))
    elif entry.transport == "kernel":
        if record := parse_line(message):
            joiner.add(record)
        elif "audit" in message:
            joiner.note(message, entry.time)


def batches(entries: Iterable[Entry | None]) -> Iterator[Batch]:
    """Read saved entries to their end. None stands for one that is damaged."""
    joiner = Joiner("journald")
    for count, entry in enumerate(entries, 1):
        if entry is None:
            joiner.lose(joiner.time, joiner.time, "a journal entry is damaged or cut off")
        else:
            add(joiner, entry)
        if count % BATCH == 0:
            yield joiner.take()
    joiner.flush()
    yield joiner.take()


def read_json(texts: Iterable[str]) -> Iterator[Entry | None]:
    """Read `journalctl -o json`, and its pretty and sequence forms."""
    objects = jsontext.Objects()
    for text in texts:
        for line in text.replace("\x1e", "").split("\n"):
            if objects.takes(line) and (whole := objects.add(line)):
                try:
                    found = jsontext.decode(_saved, whole)
                except msgspec.ValidationError:
                    # Only an ordinary program's entry can have a field twice.
                    found = []
                except jsontext.UNREADABLE:
                    yield None
                    continue
                yield from found if isinstance(found, list) else [found]
    if objects.inside:
        yield None


def read_export(blocks: Iterable[bytes]) -> Iterator[Entry]:
    """Read `journalctl -o export`. A value with control bytes follows a line with its name."""
    fields: dict[str, str] = {}
    lines = (line for block in blocks for line in block.removesuffix(b"\n").split(b"\n"))
    for line in lines:
        name, equals, value = line.rstrip(b" ").partition(b"=")
        if not equals and FIELD_NAME.fullmatch(name):
            value = next(lines, b"")
            while len(value) < 8 + min(int.from_bytes(value[:8], "little"), MAX_FIELD):
                if (more := next(lines, None)) is None:
                    break
                value += b"\n" + more
            value = value[8:]
        if "MESSAGE" in fields and name in (b"__CURSOR", b"__REALTIME_TIMESTAMP", b"MESSAGE"):
            yield msgspec.convert(fields, Entry)
            fields = {}
        if (key := name.decode(errors="replace")) in EXPORTED:
            fields[key] = value.decode(errors="replace")
    yield msgspec.convert(fields, Entry)
