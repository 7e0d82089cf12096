"""Fold equal rows of a large text log into "N duplicate reports", as the kernel itself does.

A report of a whole log needs only the count and the first and last times of each. The rows of a
process that has a tag or a sandboxd report are left alone, since their pid and time matter.
"""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from collectors import parallel

# Bytes, so that only what is left has to be decoded.
ROW = re.compile(
    rb"\n(2[^\[\n]*kernel\[0[^\]\n]*\]:? (?:\(Sandbox\) )?(?:\[[^\]\n]*\] )?)"
    rb"(?:(\d{1,6}) duplicate reports? for )?Sandbox: ([^(\n]+)(\(\d+\))( deny[^\n]*)"
)
PROCESS = re.compile(rb"Sandbox: ([^(\n]+\(\d+\))")
SECOND = re.compile(rb"\n(2.{18})")
MARKS = (b"\nCMD64_", b"\nViolation:", b" sandboxd[")
MAX_KINDS = 100_000


class Survey:
    """A first pass over the log, which finds what has to be left alone."""

    def __init__(self) -> None:
        self._particular: set[bytes] = set()
        self._foldable = True
        self._line, self._second = b"\n", b""

    def add(self, block: bytes) -> None:
        data = self._line + block
        seconds = [self._second, *SECOND.findall(data)]
        # The rows around a loss give the bounds of its gap. Where time goes back, two saved logs
        # may overlap, and a row that is in both counts once.
        if b"=== Messages dropped" in data or seconds != sorted(seconds):
            self._foldable = False
        for mark in MARKS:
            at = data.find(mark)
            while at >= 0:
                if match := PROCESS.search(data, data.rfind(b"\n", 0, at) + 1, at + 300):
                    self._particular.add(match[1])
                at = data.find(mark, at + 1)
        self._line, self._second = data[data.rfind(b"\n", 0, -1) + 1 :], seconds[-1]

    def fold(self, blocks: Iterator[bytes], size: int) -> Iterator[bytes]:
        if not self._foldable:
            return blocks
        job = partial(_fold, blocks, self._particular)
        return parallel.forked([job], bytes) if parallel.workers_for(size) > 1 else job()


def _fold(blocks: Iterable[bytes], particular: set[bytes]) -> Iterator[bytes]:
    # For each kind of row: how many there were, and the leads and pid of the first and last.
    counts: dict[bytes, int] = {}
    ends: dict[bytes, list[bytes]] = {}
    for block in blocks:
        pieces = iter(ROW.split(b"\n" + block))
        kept = [next(pieces)]
        for lead, repeats, name, pid, rest, after in zip(*[pieces] * 6, strict=True):
            if name + pid in particular:
                kept += (b"\n", _row(lead, int(repeats or 0), name, pid, rest))
            elif known := ends.get(kind := name + b"(" + rest):
                counts[kind] += int(repeats) if repeats else 1
                if lead > known[1]:
                    known[1] = lead
                elif lead < known[0]:
                    known[0] = lead
            else:
                counts[kind], ends[kind] = int(repeats or 1), [lead, lead, pid]
            if after:
                kept.append(after)
        yield b"".join(kept)[1:]
        if len(counts) > MAX_KINDS:
            yield from _summaries(counts, ends)
    yield from _summaries(counts, ends)


def _summaries(counts: dict[bytes, int], ends: dict[bytes, list[bytes]]) -> Iterator[bytes]:
    while counts:
        rows = []
        for _ in range(min(len(counts), 5000)):
            kind, count = counts.popitem()
            (first, last, pid), (name, _, rest) = ends.pop(kind), kind.partition(b"(")
            rows.append(_row(first, 0, name, pid, rest))
            if count > 1:
                rows.append(_row(last, count - 1, name, pid, rest))
        yield b"\n".join([b"", *rows, b""])


def _row(lead: bytes, repeats: int, name: bytes, pid: bytes, rest: bytes) -> bytes:
    repeated = b"%d duplicate reports for " % repeats if repeats else b""
    return b"%b%bSandbox: %b%b%b" % (lead, repeated, name, pid, rest)
