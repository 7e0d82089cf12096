"""Find the commands that were running at a moment."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from collectors.records import RETRY, Command, Span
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

    def __init__(self, store: Store, span: Span, sources: Sequence[str]) -> None:
        self.store, self.span, self.sources = store, span, sources
        self._calls: dict[str, Command] = {}

    def call(self, call: str, time: float | None) -> Command | None:
        known = self._calls.get(call)
        if known and time and known.start <= time <= (known.end or known.start):
            return known
        return queries.command(self.store, call, time)

    def running(self, time: float) -> list[Command]:
        """Those that were, or may have been, in the sandbox."""
        if not (near := self._buckets.get(int(time // BUCKET))):
            return []
        return [command for command, end in near if command.start <= time <= end] or [
            command for command, end in near if command.start - TOLERANCE <= time <= end + TOLERANCE
        ]

    @cached_property
    def _buckets(self) -> dict[int, list[tuple[Command, float]]]:
        commands = queries.commands_around(self.store, self.span, self.sources)
        buckets = defaultdict(list)
        for command in commands:
            self._calls[command.call] = command
            if command.sandboxing in ("unsandboxed", "refused") or command.why == RETRY:
                continue
            end = min(command.end or self._likely_end(command), command.start + DAY)
            for bucket in range(int((command.start - 1) // BUCKET), int((end + 1) // BUCKET) + 1):
                buckets[bucket].append((command, end))
        return buckets

    def _likely_end(self, command: Command) -> float:
        """With no end on record, it ran no longer than its session showed signs of life."""
        pending = command.sandboxing == "pending"
        return (
            command.start if pending else queries.last_activity(self.store, command)
        ) + LONGEST_SILENCE
