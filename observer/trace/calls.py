"""Turn the lines of `strace -f -y` into calls, each with its program and working directory."""

import codecs
import os
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from msgspec import Struct

EXIT = "exit"
SUCCESS = "+++ exited with 0 "
FORKS = frozenset({"clone", "clone3", "fork", "vfork"})
# Calls that may wait for the fork that made their process to return.
MAX_HELD = 20_000

LINE = re.compile(r"(\d+) +(.*)")
UNFINISHED = re.compile(r" <(?:unfinished|detached|pid changed to (\d+)) \.\.\.>$")
RESUMED = re.compile(r"<\.\.\. \w+ resumed> ?")
CALL = re.compile(r"(\w+)\((.*)\) += (?:-1 (E\w+) .*|(\?.*|[\dxa-f]+)(?:<([^<>]*).*| .*)?)")
STRING = r'"((?>(?:[^"\\]|\\.)*))"'
# A name, a descriptor with its path, or a name that is relative to such a descriptor.
PATH = re.compile(rf"(?:(AT_FDCWD|\d+)(?:<([^<>]*)>(?:\(deleted\))?)?, )?{STRING}|\d+<([^<>]*)>")


class Call(Struct, frozen=True):
    """`opened` is the path of the descriptor that it returned, as strace spells it."""

    pid: int
    name: str
    arguments: str = ""
    error: str | None = None
    value: str | None = None
    opened: str | None = None


@dataclass(slots=True)
class Directory:
    """Threads share one."""

    path: str | None


@dataclass(slots=True)
class Process:
    program: str | None
    directory: Directory


def unescape(text: str) -> str:
    if "\\" not in text:
        return text
    return os.fsdecode(codecs.decode(text, "unicode_escape").encode("latin-1"))


def flags(call: Call) -> str:
    """The arguments without the paths, which can spell anything."""
    return PATH.sub("", call.arguments)


def paths(call: Call, process: Process) -> list[str]:
    """The paths that a call names. One whose directory is unknown stays relative."""
    found = []
    for descriptor, base, name, alone in PATH.findall(call.arguments):
        if alone:
            found.append(unescape(alone))
        elif base or descriptor.isdigit():
            found.append(posixpath.join(unescape(base), unescape(name)))
        else:
            found.append(posixpath.join(process.directory.path or "", unescape(name)))
    return found


class Calls:
    """`running` holds the live processes and threads, and `unread` counts lines not understood."""

    def __init__(self, pid: int, directory: str | None) -> None:
        self.running = {pid: Process(None, Directory(directory))}
        self.unread = 0
        self._begun: dict[int, str] = {}
        self._held: dict[int, list[Call]] = {}
        self._holding = 0

    def feed(self, line: str) -> Iterator[tuple[Call, Process]]:
        call = self._parse(line)
        if call:
            yield from self._follow(call)
        if self._holding > MAX_HELD:
            yield from self.flush()

    def flush(self) -> Iterator[tuple[Call, Process]]:
        """Give up on the parents of the processes that still wait for one."""
        while self._held:
            yield from self._start(next(iter(self._held)), Process(None, Directory(None)))

    def _parse(self, line: str) -> Call | None:
        found = LINE.match(line)
        if not found:
            self.unread += 1
            return None
        pid, text = int(found[1]), found[2]
        if text.startswith("+++ superseded"):
            return Call(int(text.split()[-2]), EXIT)
        if text.startswith("+++"):
            self._begun.pop(pid, None)
            return Call(pid, EXIT, error=None if text.startswith(SUCCESS) else text)
        if resumed := RESUMED.match(text):
            text = self._begun.pop(pid, "") + text[resumed.end() :]
        if text.endswith("...>") and (cut := UNFINISHED.search(text)):
            self._begun[int(cut[1] or pid)] = text[: cut.start()]
        elif found := CALL.fullmatch(text):
            return Call(pid, *found.groups())
        # Signals, and the calls that a process died in, have no result to judge.
        elif not text.startswith(("---", "???", "<...", ")")):
            self.unread += 1
        return None

    def _follow(self, call: Call) -> Iterator[tuple[Call, Process]]:
        process = self.running.get(call.pid)
        if process is None:
            # A child can run before the fork returns, and only that says whose child it is.
            self._held.setdefault(call.pid, []).append(call)
            self._holding += 1
            return
        yield call, process
        if call.name == EXIT:
            del self.running[call.pid]
        elif not call.value or not call.value.isdigit():
            return
        elif call.name in FORKS:
            shared = "CLONE_FS" in call.arguments
            directory = process.directory if shared else Directory(process.directory.path)
            yield from self._start(int(call.value), Process(process.program, directory))
        elif call.name in ("chdir", "fchdir"):
            path = "".join(paths(call, process)[:1])
            process.directory.path = os.path.realpath(path) if path.startswith("/") else None
        elif call.name in ("execve", "execveat"):
            process.program = posixpath.basename("".join(paths(call, process)[:1]).rstrip("/"))

    def _start(self, pid: int, process: Process) -> Iterator[tuple[Call, Process]]:
        self.running[pid] = process
        held = self._held.pop(pid, [])
        self._holding -= len(held)
        for call in held:
            yield from self._follow(call)
