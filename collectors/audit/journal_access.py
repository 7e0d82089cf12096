"""Two ways to read the journal behind one interface: systemd-python, or `journalctl`."""

import subprocess
import threading
from collections.abc import Callable, Iterator
from typing import Any, Protocol

import msgspec

from collectors import jsontext
from collectors.audit.entries import FIELDS, Entry, decoder
from collectors.process import ToolError, stream, until_stopped

KERNEL = ("_TRANSPORT=audit", "_TRANSPORT=kernel")
NO_END = 2**33


class Access(Protocol):
    def entries(self, matches: tuple[str, ...], start: float) -> Iterator[Entry]:
        """Entries that have any of the matches, in the order of their arrival."""

    def oldest(self) -> Entry | None: ...

    def newest(self, matches: tuple[str, ...], until: float = NO_END) -> Entry | None:
        """The last to be written of the entries that are dated no later."""

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> None:
        """Call `changed` whenever the kernel's entries may have grown, until told to stop."""


def best(paths: list[str], limit: float) -> Access:
    """`paths` are journal files, or one directory. None of either is the system's journal."""
    try:
        return Library(paths)
    except ImportError:
        return Journalctl(paths, limit)


def _is_file(path: str) -> bool:
    return path.endswith((".journal", ".journal~"))


class Journalctl:
    def __init__(self, paths: list[str], limit: float) -> None:
        places = [f"--{'file' if _is_file(path) else 'directory'}={path}" for path in paths]
        self.argv = ["journalctl", "--no-pager", "--quiet", *(places or ["--system"])]
        self.json = [*self.argv, "--all", "--output=json", "--output-fields=" + ",".join(FIELDS)]
        self.limit = limit

    def entries(self, matches: tuple[str, ...], start: float) -> Iterator[Entry]:
        return self._run([*self.json, f"--since=@{start:.6f}", *matches])

    def oldest(self) -> Entry | None:
        # `--lines` counts from the end, so the oldest is the first that is printed.
        return next(self._run(self.json, eager=True), None)

    def newest(self, matches: tuple[str, ...], until: float = NO_END) -> Entry | None:
        argv = [*self.json, "--reverse", "--lines=1", f"--until=@{until:.6f}", *matches]
        return next(self._run(argv, eager=True), None)

    def _run(self, argv: list[str], eager: bool = False) -> Iterator[Entry]:
        for data in stream(argv, self.limit, eager):
            try:
                yield from decoder.decode_lines(data)
            except jsontext.UNREADABLE as error:
                raise ToolError(f"journalctl printed what we cannot parse: {error}") from error

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> None:
        argv = [*self.argv, "--follow", "--lines=1", "--output=cat", *KERNEL]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(argv, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet) as tool:
            assert tool.stdout is not None
            try:
                for _ in until_stopped(tool.stdout.fileno(), stop):
                    changed()
            finally:
                tool.kill()
        if not stop.is_set():
            raise ToolError(f"journalctl --follow ended with status {tool.returncode}")


class Library:
    def __init__(self, paths: list[str]) -> None:
        from systemd import journal

        self.module, self.paths = journal, paths

    def _open(self, matches: tuple[str, ...]) -> Any:
        # The raw base class is used: Reader converts every field of every entry.
        raw = self.module._Reader
        if self.paths and _is_file(self.paths[0]):
            reader = raw(0, files=self.paths)
        elif self.paths:
            reader = raw(0, path=self.paths[0])
        else:
            reader = raw(self.module.LOCAL_ONLY | self.module.SYSTEM)
        reader.data_threshold = 0
        for match in matches:
            reader.add_match(match)
        return reader

    def entries(self, matches: tuple[str, ...], start: float) -> Iterator[Entry]:
        with self._open(matches) as reader:
            reader.seek_realtime(int(start * 1e6))
            while reader._next():
                yield _entry(reader)

    def oldest(self) -> Entry | None:
        with self._open(()) as reader:
            reader.seek_head()
            if not reader._next():
                return None
            return msgspec.structs.replace(_entry(reader), cursor=reader._get_cursor())

    def newest(self, matches: tuple[str, ...], until: float = NO_END) -> Entry | None:
        with self._open(matches) as reader:
            reader.seek_realtime(int(until * 1e6))
            return _entry(reader) if reader._previous() else None

    def follow(self, changed: Callable[[], None], stop: threading.Event) -> None:
        with self._open(KERNEL) as reader:
            reader.fileno()
            seen = None
            while not stop.wait(0.05):
                reader.seek_tail()
                newest = reader._get_cursor() if reader._previous() else None
                if newest != seen:
                    seen = newest
                    changed()
                reader.wait(1_000_000)


def _entry(reader: Any) -> Entry:
    message, transport, serial, source_time = [_field(reader, name) for name in FIELDS]
    return Entry(message, transport, serial, source_time, str(reader._get_realtime()))


def _field(reader: Any, name: str) -> str | None:
    try:
        return str(reader._get(name), errors="replace")
    except KeyError:
        return None
