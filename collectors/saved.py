"""Read evidence that was saved to a file, in any of the formats that the sources have."""

import io
import itertools
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import IO

from msgspec import Struct

from collectors.files import TOO_LONG, Block, blocks, storable
from collectors.records import Batch, Gap, Unobservable

Blocks = Iterator[bytes]
GZIP, JOURNAL, BOM = b"\x1f\x8b", b"LPKSHHRH", b"\xef\xbb\xbf"
FORMATS_HINT = "give a transcript, a debug log, `log` output, audit.log, dmesg or journal output"


class Unreadable(Exception):
    """The message names the cause."""


class Format(Struct, frozen=True):
    """`mark` is a pattern that tells the format wherever in the file it first appears."""

    source: str
    mark: bytes
    read: Callable[[str, Blocks], Iterator[Batch]]


def _transcript(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.claude.transcript import TranscriptParser

    parser = TranscriptParser(os.path.basename(name))
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.recognised:
        raise Unreadable("no line of it is a transcript row")


def _debug_log(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.claude.verdicts import VerdictParser

    parser = VerdictParser(name)
    for block in data:
        parser.feed(block)
        yield parser.take()
    if not parser.has_verdicts:
        raise Unreadable("it is a debug log without the proxy's lines, which need SRT_DEBUG=1")


def _unified_log(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.seatbelt.rows import LogParser, to_batch

    parser = LogParser()
    for block in data:
        yield to_batch(parser, parser.feed(block.decode(errors="replace")))
    yield to_batch(parser, parser.close())
    if parser.refusal or not parser.recognised:
        raise Unreadable(parser.refusal or "no known format was found in it")


def _audit_log(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.audit.scan import AuditLogParser

    parser = AuditLogParser()
    for block in data:
        parser.feed(block)
        yield parser.joiner.take()
    parser.joiner.flush()
    yield parser.joiner.take()


def _syslog(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.audit.syslog import SyslogParser

    parser = SyslogParser()
    for block in data:
        yield parser.feed(block.decode(errors="replace"))
    yield parser.close()


def _journal_json(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.audit import entries

    return entries.batches(entries.read_json(block.decode(errors="replace") for block in data))


def _journal_export(name: str, data: Blocks) -> Iterator[Batch]:
    from collectors.audit import entries

    return entries.batches(entries.read_export(data))


def _interpreted(name: str, data: Blocks) -> Iterator[Batch]:
    raise Unreadable("`ausearch -i` has rewritten its values; save `ausearch --raw` instead")


FORMATS = [
    Format(
        "claude",
        rb'(?m)^[ \t]*\{(?=".*"sessionId": ?"|.*"type": ?"(?:user|assistant)")',
        _transcript,
    ),
    Format("claude", rb"(?m)^(?:\d{4}-\S+Z .{0,30})?\[(?:SandboxDebug|Stall)\] ", _debug_log),
    Format("journald", rb'"(?:__REALTIME_TIMESTAMP|_TRANSPORT)" ?: ?"', _journal_json),
    Format("journald", rb"(?m)^(?:__CURSOR|__REALTIME_TIMESTAMP)=", _journal_export),
    Format("auditd", rb"(?m)^[ \t]*(?:node=\S+ )?type=[A-Z]\S+ msg=audit\(\d+\.\d+:", _audit_log),
    Format("auditd", rb"(?m)^(?:node=\S+ )?type=\S+ msg=audit\(\d+[/.-]\d+[/.-]", _interpreted),
    Format(
        "journald",
        rb"(?:(?<!msg=)|type=\d+ msg=)audit\(\d+\.\d+:\d+\): | audit(?:\[\d+\])?: [A-Z]{3}"
        # ausearch heads each event with its time, and prints its records last to first.
        rb'|\]: apparmor="|(?m:^)apparmor="|kauditd_printk_skb: |(?m:^)time->',
        _syslog,
    ),
    Format(
        "unified-log",
        rb'\(\d+\) (?:System Policy: )?(?:deny|allow)[( ]|"(?:eventMessage|eventType|finished)" ?:'
        rb"|\(Sandbox\)|Filtering the log data|Skipping info and debug|Timestamp +(?:Ty|Thr|\()"
        rb"|=== Messages dropped|log: (?:Cannot run|Must be admin|Could not open)",
        _unified_log,
    ),
]
SNIFFED = 1 << 16


def read(name: str) -> Iterator[tuple[str, Batch | Unobservable]]:
    """Yield each batch of a file (`-` is standard input) with the name of its source."""
    source = "file"
    try:
        with open(sys.stdin.fileno() if name == "-" else name, "rb", closefd=name != "-") as file:
            for source, batch in _read(name, file):
                yield source, batch
    except (Unreadable, OSError, EOFError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        yield source, Unobservable(f"{name}: {cause}", FORMATS_HINT)


def _read(name: str, file: io.BufferedReader) -> Iterator[tuple[str, Batch]]:
    stream: IO[bytes] = file
    magic = file.peek(len(JOURNAL))
    if magic.startswith(JOURNAL):
        yield from (("journald", batch) for batch in _journal_file(file))
        return
    if magic.startswith(GZIP):
        import gzip

        stream = gzip.open(file)  # type: ignore[assignment]  # noqa: SIM115
    skipped: list[Block] = []
    data = _whole_lines(stream, skipped)
    passed = b""
    for block in data:
        if found := _identify(block):
            form, start = found
            # What comes before the first row of a transcript or an export is a title.
            first = block[start:] if form.read in (_transcript, _journal_export) else passed + block
            yield form.source, Batch()
            for batch in form.read(storable(name), itertools.chain([first], data)):
                yield form.source, batch
            if skipped:
                label = storable(name)
                gap = Gap(form.source, f"overlong:{label}", None, None, f"{TOO_LONG} in {label}")
                yield form.source, Batch(gaps=[gap])
            return
        # A pretty-printed row can begin before the line that tells its format.
        passed = (passed + block)[-SNIFFED:]
    if magic.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise Unreadable("no known format was found in it: it is UTF-16, and must be UTF-8")
    raise Unreadable(TOO_LONG if skipped else "no known format was found in it")


def _whole_lines(stream: IO[bytes], skipped: list[Block]) -> Blocks:
    for block in blocks(stream):
        if block.overlong:
            skipped.append(block)
        else:
            yield _plain(block.data.removeprefix(BOM))


def _plain(data: bytes) -> bytes:
    """Undo what terminals, editors and web pages do to a log. One byte is quick to look for."""
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if b"\xa0" in data:
        data = data.replace("\N{NO-BREAK SPACE}".encode(), b" ")
    return re.sub(rb"\x1b\[[\d;]*m", b"", data) if b"\x1b" in data else data


def _identify(block: bytes) -> tuple[Format, int] | None:
    """The format whose mark is on the earliest line, and where that line starts."""
    for text in (block[: block.find(b"\n", SNIFFED) + 1 or None], block):
        lines = {
            index: text.rfind(b"\n", 0, match.start() + 1) + 1
            for index, form in enumerate(FORMATS)
            if (match := re.search(form.mark, text))
        }
        if lines:
            first = min(lines, key=lines.__getitem__)
            general = next((FORMATS[i] for i in lines if FORMATS[i].read is _syslog), None)
            # Lines of audit.log pasted among others need the parser that reads both.
            mixed = general if FORMATS[first].read is _audit_log else None
            return mixed or FORMATS[first], lines[first]
    return None


def _journal_file(file: IO[bytes]) -> Iterator[Batch]:
    import shutil
    import tempfile

    from collectors.audit import entries, journal_access
    from collectors.process import ToolError

    # A copy serves for a pipe, and for a file that the journal's tools refuse for its name.
    with tempfile.NamedTemporaryFile(suffix=".journal") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        access = journal_access.best([copy.name], limit=600)
        try:
            if access.edge((), newest=True) is None:
                raise Unreadable("the journal file is empty or damaged")
            yield from entries.batches(
                access.entries(journal_access.KERNEL, 1, journal_access.NO_END)
            )
        except (ToolError, OSError) as error:
            advice = "save `journalctl -o export` instead"
            raise Unreadable(f"the journal file cannot be read ({error}); {advice}") from error
