"""The `claude` source: transcripts, the client's debug directory, and the spool of `run`."""

import errno
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from collectors.claude.retention import deleted_by_client
from collectors.files import storable
from collectors.records import Batch, Ledger, Span, Unobservable
from collectors.source import Source, Watch

REMEDY = "make it a regular file or directory that you can read"


class File(Struct, frozen=True):
    path: str
    stamp: str
    size: int
    modified: float

    @property
    def name(self) -> str:
        return storable(self.path)


class Claude(Source):
    name = "claude"
    role = "agent"
    limits = "file and socket denials that print no error; WebFetch, MCP servers and hooks"

    def __init__(self, config: Path, spool: Path) -> None:
        self.config, self.spool = config, spool

    def present(self) -> bool:
        for path in (self.config / "projects", self.config / "debug", self.spool):
            try:
                os.lstat(path)
            except FileNotFoundError:
                continue
            except OSError:
                pass
            return True
        return False

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        if not self.present():
            reason = f"{self.config / 'projects'} does not exist"
            yield Unobservable(
                reason, "run Claude Code once, or set CLAUDE_CONFIG_DIR as it has it"
            )
            return
        now = time.time()
        errors: list[str] = []
        files = [
            # A file holds no row that is newer than its last change.
            *find(self.config / "projects", ".jsonl", window.start, errors),
            *find(self.config / "debug", ".txt", window.start, errors),
            *find(self.spool, ".txt", 0, errors),
        ]
        yield from self.read_files(files, ledger, errors)
        if not errors:
            uncovered = ledger.uncovered(self.name, window)
            gaps = deleted_by_client(self.config, uncovered, now)
            yield Batch(gaps=gaps, covered=[Span(window.start, now)])

    def watches(self) -> list[Watch]:
        return [
            Watch(self.config / "projects", "*.jsonl", recursive=True, separate=True),
            Watch(self.config / "debug", "*.txt", recursive=True, separate=True),
            Watch(self.spool, "*.txt", recursive=True, separate=True),
            Watch(self.config, "*settings.json"),
        ]

    def read_changed(self, paths: set[str], ledger: Ledger) -> Iterator[Batch | Unobservable]:
        files = []
        for path in sorted(paths):
            with suppress(OSError):
                files.append(describe(path, os.stat(path)))
        return self.read_files(files, ledger, [])

    def read_files(
        self, files: Iterable[File], ledger: Ledger, errors: list[str]
    ) -> Iterator[Batch | Unobservable]:
        stamps = ledger.stamps(self.name)
        changed = [file for file in files if stamps.get(file.name) != file.stamp]
        if changed:
            from collectors.claude.reader import read_all

            work = [(file, ledger.cursor(self.name, file.name)) for file in changed]
            for item in read_all(work):
                if isinstance(item, str):
                    errors.append(item)
                else:
                    yield item
        if errors:
            more = f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
            yield Unobservable(errors[0] + more, REMEDY)


def describe(path: str, status: os.stat_result) -> File:
    stamp = f"{status.st_size}:{status.st_mtime_ns}:{status.st_ino}"
    return File(path, stamp, status.st_size, status.st_mtime)


def find(top: Path, suffix: str, since: float, errors: list[str]) -> Iterator[File]:
    """Files below `top` that changed since a time. Links are followed, each directory once."""
    stack, seen = [str(top)], set()
    while stack:
        directory = stack.pop()
        try:
            status = os.stat(directory)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries = list(os.scandir(directory))
        except FileNotFoundError:
            continue
        except OSError as error:
            errors.append(f"{directory}: {error.strerror}")
            continue
        for entry in entries:
            try:
                if entry.name.endswith(suffix):
                    status = entry.stat()
                    if status.st_mtime >= since:
                        yield describe(entry.path, status)
                elif entry.name not in ("tool-results", "memory") and entry.is_dir():
                    stack.append(entry.path)
            except FileNotFoundError:
                continue
            except OSError as error:
                # A link to itself hides nothing, and one that we may not follow can.
                if entry.name.endswith(suffix) or error.errno != errno.ELOOP:
                    errors.append(f"{entry.path}: {error.strerror}")
