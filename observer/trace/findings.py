"""From the lines of a trace to the lines that are printed."""

import os
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from collectors import traced
from collectors.redact import redact_text
from collectors.traced import Refused
from observer.terminal import clip
from observer.trace import files, network
from observer.trace.calls import EXIT, FORKS, Call, Calls, Process
from observer.trace.files import Harmless
from observer.trace.mounts import Mounts
from observer.trace.tally import Tally, shortlist

SYSCALLS = ("fchdir", "unshare", *sorted(FORKS), *network.CALLS)
PROXY = "Hosts that the proxy refuses are not traced: the client reports those."
NOTHING = "The sandbox refused nothing, apart from any hosts that the client reports itself."
UNSEEN = {
    "hidden": "a hidden path may not exist outside the sandbox either",
    "socket": "a Unix socket is refused before the program names its path",
    "no-dns": "the name that was looked up is not traced",
}
LOCAL = "the sandbox has a localhost of its own; whether a service listens outside is not known"


class Findings:
    """`ended` is whether the command's own process has been seen to end."""

    def __init__(self, pid: int, directory: str | None, mounts: Mounts, cut_off: bool) -> None:
        self.ended = False
        self._pid, self._mounts = pid, mounts
        self._calls = Calls(pid, directory)
        self._network = network.Network(cut_off)
        self._tally = Tally(os.path.realpath(os.path.expanduser("~")), directory or "/")
        self._harmless: set[Harmless] = set()
        self._placeholders: dict[int, str] = {}
        self._stumbled: str | None = None

    def feed(self, line: str) -> None:
        self._judge(self._calls.feed(line))

    def _judge(self, calls: Iterable[tuple[Call, Process]]) -> None:
        for call, process in calls:
            self.ended = self.ended or (call.name == EXIT and call.pid == self._pid)
            for verdict in self._network.judge(call, process):
                self._keep(verdict)
            if call.name == "unshare" or call.name in FORKS:
                self._keep(_nested_sandbox(call, process))
            elif call.name not in network.CALLS:
                self._keep(files.judge(call, process, self._mounts))
                self._watch_placeholders(call, process)

    def _watch_placeholders(self, call: Call, process: Process) -> None:
        """`git add -A` fails on a placeholder, though no call of its own is refused."""
        if call.name == EXIT:
            path = self._placeholders.pop(call.pid, None)
            if path and call.error:
                self._stumbled = path
            return
        path = files.masked_stat(call, process, self._mounts)
        if path and files.is_placeholder(path, self._mounts):
            self._placeholders[call.pid] = path

    def _keep(self, verdict: Refused | Harmless | None) -> None:
        if isinstance(verdict, Harmless):
            self._harmless.add(verdict)
        elif verdict:
            self._tally.add(verdict)

    def lines(self) -> Iterator[str]:
        self._judge(self._calls.flush())
        for refused in self._network.flush():
            self._keep(refused)
        found = [_redacted(each) for each in self._tally.folded() if self._network.stands(each)]
        listed = shortlist(found)
        notes = self._notes(listed)
        if gaps := list(self._gaps(found, listed)):
            summary = f"The sandbox may have done more: {'; '.join(gaps)}."
            return traced.write("incomplete", summary, listed, notes)
        summary = PROXY if listed else NOTHING
        return traced.write("complete", summary, listed, notes)

    def _notes(self, listed: list[Refused]) -> list[str]:
        causes = {refused.cause for refused in listed}
        notes = [note for cause, note in UNSEEN.items() if cause in causes]
        if any((each.target or "").startswith(f"{network.LOCALHOST}:") for each in listed):
            notes.append(LOCAL)
        if self._harmless:
            notes.append(f"left out as harmless: {'; '.join(sorted(self._harmless))}")
        return notes

    def _gaps(self, found: list[Refused], listed: list[Refused]) -> Iterator[str]:
        if not self.ended:
            yield "strace stopped before the command did"
        elif self._calls.running:
            yield "the command left a process running, which is no longer traced"
        if self._stumbled and _safe(self._stumbled) not in {each.target for each in found}:
            path = clip(_safe(self._stumbled), 200, keep_end=True)
            yield f"a process failed after it met {path}, a placeholder that the sandbox mounts"
        if self._calls.unread:
            yield f"{self._calls.unread} lines from strace were not understood"
        if unlisted := len(found) - len(listed) + self._tally.dropped:
            yield f"{unlisted} more did not fit"


def _nested_sandbox(call: Call, process: Process) -> Refused | None:
    if call.error in ("EPERM", "ENOSPC") and "CLONE_NEWUSER" in call.arguments:
        return Refused("syscall", "forbidden", call.name, "user namespace", process.program)
    return None


def _redacted(refused: Refused) -> Refused:
    return replace(refused, target=_safe(refused.target), process=_safe(refused.process))


def _safe(text: str | None) -> str | None:
    return text and redact_text(os.fsencode(text).decode(errors="backslashreplace"))
