"""List the sandboxed commands that failed with no denial to show for it."""

import heapq
import re
from collections.abc import Iterator

from collectors import shell, traced
from collectors.inference.suspicions import UNTRACEABLE
from collectors.records import Command
from collectors.redact import CUT, HIDDEN
from collectors.work import steps
from observer.events.event import Event
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural

# A project, and the steps that ran in it.
Work = tuple[str | None, frozenset[tuple[str, ...]]]
LISTED = 100


class Suspects:
    """A denial from any source settles a suspicion, and so does a later trace of the same work."""

    def __init__(self) -> None:
        self._settled: set[tuple[str, float]] = set()
        self.total = 0
        self.latest: list[Command] = []
        self.agents: dict[str | None, str | None] = {}

    def settle(self, event: Event) -> None:
        if event.call and event.call.suspicion:
            self._settled.add((event.call.call, event.call.start))

    def gather(self, snapshot: Snapshot, process: str) -> None:
        """Once every denial has been seen."""
        found = self._unsettled(snapshot, re.compile(process))
        self.latest = heapq.nlargest(LISTED, found, key=lambda command: command.start)
        self.agents = {c.session: snapshot.records.agent_of(c.session) for c in self.latest}

    def _unsettled(self, snapshot: Snapshot, process: re.Pattern[str]) -> Iterator[Command]:
        scope, traces = snapshot.request.scope, None
        for command in snapshot.records.suspects(snapshot.span):
            if (command.call, command.start) in self._settled:
                continue
            traces = _latest_traces(snapshot) if traces is None else traces
            if _was_traced(command, traces):
                continue
            if scope.includes(command.session, command.project) and _may_run(command, process):
                self.total += 1
                yield command

    @property
    def shortcomings(self) -> list[str]:
        failed = f"{plural(self.total, 'command')} failed in a way that the sandbox may have caused"
        return [failed] if self.total else []


def _latest_traces(snapshot: Snapshot) -> dict[Work, float]:
    """When each piece of work last had a trace that left no suspicion."""
    commands = snapshot.records.commands(snapshot.span, ("sandboxed",), (" trace ",))
    return {
        _work(command): command.start
        for command in commands
        if not command.suspicion and traced.runs_trace(command.text or "")
    }


def _was_traced(command: Command, traces: dict[Work, float]) -> bool:
    if not traces or command.suspicion in UNTRACEABLE:
        return False
    work = _work(command)
    # What redaction took out may have differed.
    is_whole = not any(mark in word for step in work[1] for word in step for mark in (HIDDEN, CUT))
    return is_whole and traces.get(work, 0) > command.start


def _work(command: Command) -> Work:
    text = command.text or ""
    return command.project, frozenset(steps(traced.unwrapped(text) or text))


def _may_run(command: Command, process: re.Pattern[str]) -> bool:
    if not (process.pattern and command.text):
        return True
    return any(process.search(part.program) for part in shell.parse(command.text).parts)
