"""The forms in which audit records are saved. Each loads its parser only when it is met."""

import shutil
import tempfile
from collections.abc import Iterator
from typing import IO

from collectors.audit import clocks
from collectors.records import Batch
from collectors.source import BinaryFormat, Deferred, Format, Unreadable

Blocks = Iterator[bytes]


def _audit_log(name: str, data: Blocks) -> Iterator[Batch | Deferred]:
    from collectors.audit.scan import AuditLogParser

    parser = AuditLogParser()
    for block in data:
        parser.feed(block)
        yield parser.joiner.defer()
    yield parser.close()


def _interpreted(name: str, data: Blocks) -> Iterator[Batch]:
    raise Unreadable("`ausearch -i` has rewritten its values; save `ausearch --raw` instead")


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


def _journal_file(file: IO[bytes]) -> Iterator[Batch]:
    from collectors.audit import entries, journal_access
    from collectors.process import ToolError

    # A copy serves for a pipe, and for a file that the journal's tools refuse for its name.
    with tempfile.NamedTemporaryFile(suffix=".journal") as copy:
        shutil.copyfileobj(file, copy)
        copy.flush()
        access = journal_access.best([copy.name], limit=600)
        try:
            if access.oldest() is None:
                raise Unreadable("the journal file is empty or damaged")
            yield from entries.batches(access.entries(journal_access.KERNEL, 1))
        except (ToolError, OSError) as error:
            advice = "save `journalctl -o export` instead"
            raise Unreadable(f"the journal file cannot be read ({error}); {advice}") from error


SYSLOG = Format(
    rb"(?:(?<!msg=)|type=\d+ msg=)audit\(\d+\.\d+:\d+\): | audit(?:\[\d+\])?: [A-Z]{3}"
    # ausearch heads each event with its time, and prints its records last to first.
    rb'|\]: apparmor="|(?m:^)apparmor="|kauditd_printk_skb: |(?m:^)time->',
    _syslog,
    loose=True,
    clocks=(clocks.SYSLOG,),
)
OF_JOURNAL = (
    BinaryFormat(b"LPKSHHRH", _journal_file),
    Format(rb'"(?:__REALTIME_TIMESTAMP|_TRANSPORT)" ?: ?"', _journal_json),
    Format(rb"(?m)^(?:__CURSOR|__REALTIME_TIMESTAMP)=", _journal_export, has_title=True),
    SYSLOG,
)
OF_AUDITD = (
    # Lines of audit.log pasted among others need the parser that reads both.
    Format(
        rb"(?m)^[ \t]*(?:node=\S+ )?type=[A-Z]\S+ msg=audit\(\d+\.\d+:",
        _audit_log,
        wider=SYSLOG,
        clocks=(clocks.AUDIT_LOG,),
    ),
    Format(rb"(?m)^(?:node=\S+ )?type=\S+ msg=audit\(\d+[/.-]\d+[/.-]", _interpreted),
)
