"""Have a read refused by the file's mode, and find the audit record of it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from collectors.records import Span
from collectors.source import Canary

TAIL_BYTES = 8 << 20


class AuditCanary(Canary):
    """The parser drops an ordinary permission error, so `texts` gives the raw records."""

    if_silent = "silent, which proves nothing unless `observer audit-rules` are loaded"
    if_impossible = "not possible: nothing is refused to root"

    def __init__(self, texts: Callable[[Span], Iterable[str]]) -> None:
        self.texts = texts

    def cause(self, path: Path) -> bool:
        path.chmod(0)
        try:
            path.read_bytes()
        except PermissionError:
            return True
        return False

    def arrived(self, name: str, span: Span) -> bool:
        encoded = name.encode().hex().upper()
        return any(name in text or encoded in text for text in self.texts(span))


def last_lines(path: Path) -> Iterator[str]:
    with open(path, "rb") as log:
        log.seek(max(os.fstat(log.fileno()).st_size - TAIL_BYTES, 0))
        for line in log:
            yield line.decode(errors="replace")
