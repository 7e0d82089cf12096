"""Find the commands that were running at a moment."""

from collections import defaultdict
from functools import cached_property

from collectors.claude.transcript import RETRY
from collectors.records import Command, Span
from observer.store import queries
from observer.store.store import Store
from observer.window import DAY

BUCKET = 64
# Kernel clocks are coarse, and a row can be stamped a little off the command that caused it.
TOLERANCE = 0.02
# The client moves a command to the background after this long at most.
LONGEST_SILENCE = 600


class Timeline:
    """Loads nothing until it is asked, since most reports have no row that needs it."""

    def __init__(self, store: Store, span: Span) -> None:
        self.store, self.span = store, span
        self._calls: dict[str, list[Command]] | None = None

    def call(self, call: str, time: float | None) -> Command | None:
        if self._calls and time and (known := self._calls.get(call)):
            return next((c for c in reversed(known) if c.start <= time + 0.5), None)
        return queries.command(self.store, call, time)

    def running(self, time: float) -> list[Command]:
        """Those that were, or may have been, in the sandbox."""
        near = self._buckets.get(int(time // BUCKET), ())
        return [command for command, end in near if command.start <= time <= end] or [
            command for command, end in near if command.start - TOLERANCE <= time <= end + TOLERANCE
        ]

    @cached_property
    def _buckets(self) -> dict[int, list[tuple[Command, float]]]:
        commands = queries.commands_during(self.store, self.span)
        last_seen = {command.session: command.end or command.start for command in commands}
        buckets = defaultdict(list)
        self._calls = {}
        for command in commands:
            self._calls.setdefault(command.call, []).append(command)
            if command.sandboxing in ("unsandboxed", "refused") or command.why == RETRY:
                continue
            # With no end on record, it ran no longer than its session showed signs of life.
            anchor = (
                command.start if command.sandboxing == "pending" else last_seen[command.session]
            )
            end = min(command.end or anchor + LONGEST_SILENCE, command.start + DAY)
            for bucket in range(int((command.start - 1) // BUCKET), int((end + 1) // BUCKET) + 1):
                buckets[bucket].append((command, end))
        return buckets
