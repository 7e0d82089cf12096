"""Follow one rollout, row by row, into commands and sightings."""

from collections.abc import Callable, Iterable
from datetime import datetime

import msgspec

from collectors.caching import pattern
from collectors.codex import rows, turns
from collectors.codex.calls import Calls
from collectors.codex.rows import Base, Damaged, Row
from collectors.codex.thread import State, Thread
from collectors.records import Batch, Capture

CALLS = ("function_call", "custom_tool_call")
OUTPUTS = ("function_call_output", "custom_tool_call_output")
# The types of row, or of payload, that we read.
READ = {
    *("session_meta", "turn_context", "world_state", "task_started", "item_completed"),
    *CALLS,
    *OUTPUTS,
}
SAVED_RULE = r"Allowed network rule saved in execpolicy \(allowlist\): (\S+)"
# Seconds in which a copy is written, and no model has answered yet.
COPYING = 1
# Gives the allow rules that a fork began with.
Inherit = Callable[[Base], list[list[str]] | None]


class RolloutParser:
    def __init__(
        self, name: str, state: State, proxied: bool = False, inherit: Inherit | None = None
    ) -> None:
        self.name, self.state, self._inherit = name, state, inherit
        self.recognised = False
        # Whether the last lines that it was fed settle the allow rules.
        self.stated_rules = False
        self._policy = b""
        self._thread = Thread(state, proxied)
        self._calls = Calls(self._thread)

    @property
    def is_between_calls(self) -> bool:
        """Whether `state` is all that the next rows need."""
        return not self._calls.open

    def saved_state(self) -> bytes:
        self._thread.retries.settle()
        return msgspec.json.encode(self.state)

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        self.stated_rules = False
        for row in rows.decode_rows(data):
            if isinstance(row, Damaged):
                self.lose(row.reason)
                continue
            self.recognised = True
            kind = row.payload.type or row.type
            if kind in READ or row.payload.role == "developer" or self.state.damage:
                self._read(kind, row)
            elif kind == "local_shell_call" or kind.startswith("exec_command_"):
                self._unfamiliar(row)

    def recall_rules(self, earlier: Iterable[bytes], from_start: bool) -> None:
        """Take the allow rules from lines before the cursor."""
        state = State() if from_start else State(thread=self.state.thread)
        parser = RolloutParser(self.name, state, inherit=self._inherit)
        for data in earlier:
            parser.feed(data)
            parser.take()
        self._thread.prefixes = parser._thread.prefixes

    def lose(self, reason: str) -> None:
        """Note a loss. Its gap runs from the last row that was read to the next."""
        self.state.damage = reason

    def take(self) -> Batch:
        """Hand over what was found so far."""
        return self._thread.take()

    def finish(self, modified: float | None, overdue: bool) -> Batch:
        """At the end of the file. Calls that are `overdue` will have no output."""
        state = self.state
        self._close_damage(modified)
        self._calls.show_open(state.time if overdue else None)
        self._note_turn()
        return self._thread.take()

    def _read(self, kind: str, row: Row) -> None:
        state, payload = self.state, row.payload
        try:
            now = datetime.fromisoformat(row.timestamp).timestamp()
        except (ValueError, OverflowError):
            self.lose("a rollout's row has a time that we cannot parse")
            return
        if state.damage:
            self._close_damage(now)
        if kind in ("task_started", "session_meta"):
            self._calls.close_all(state.time or now)
            self._note_turn()
        state.time = now
        if kind == "task_started":
            state.turn_since = now
        elif kind == "session_meta":
            self._begin(payload, now)
        elif kind == "turn_context":
            self._set_turn(payload)
        elif kind == "world_state":
            if (stated := rows.prefixes_of(row)) is not None:
                self._thread.prefixes, self.stated_rules = stated, True
        elif (row.ordinal or 0) >= state.first_own and now >= state.own_since:
            self._work(kind, payload, now)

    def _set_turn(self, context: rows.Payload) -> None:
        """Most turns have the policy of the last, whose paths need not be resolved again."""
        policy = (context.approval_policy, context.permission_profile, context.sandbox_policy)
        if (stated := msgspec.json.encode((context.cwd, policy))) != self._policy:
            self.state.turn, self._policy = turns.turn_of(context), stated

    def _work(self, kind: str, payload: rows.Payload, now: float) -> None:
        if kind in CALLS:
            self._calls.call(payload, now)
        elif kind in OUTPUTS:
            self._calls.output(payload, now)
        elif payload.item and payload.item.type == "CommandExecution":
            started = payload.started_at_ms / 1000 if payload.started_at_ms else now
            self._calls.item(payload.item, min(started, now), now)
        elif payload.item and payload.item.type == "FileChange":
            self._thread.retries.spoil()
        elif payload.role == "developer" and len(payload.content) < 1000:
            for text in rows.parts_of(payload.content) or ():
                if saved := pattern(SAVED_RULE).fullmatch(text):
                    self._thread.approved(saved[1], now)

    def _unfamiliar(self, row: Row) -> None:
        self._read("", row)
        self.lose("a command is in a row of a type that we do not know")

    def _begin(self, meta: rows.Payload, now: float) -> None:
        state = self.state
        if state.thread == meta.id and meta.id:
            return
        if state.thread and state.turn_since is None:
            # A copy of a parent's rows follows. Older clients do not say where it ends.
            state.own_since = 0 if state.first_own else now + COPYING
            return
        state.turn_since, state.own_since = None, 0
        # Older clients name only the parent, and not the thread that the user started.
        state.parent = meta.parent_thread_id and (meta.session_id or meta.parent_thread_id)
        self._thread.prefixes, self.stated_rules = None, True
        state.thread, state.originator, state.version = meta.id, meta.originator, meta.cli_version
        state.turn, self._policy = turns.Turn(directory=meta.cwd), b""
        state.first_own = meta.subagent_history_start_ordinal or 0
        if meta.history_base and self._inherit:
            self._thread.prefixes = self._inherit(meta.history_base)

    def _note_turn(self) -> None:
        """One process runs a whole turn, so a log that has heard any of it has heard it all."""
        state = self.state
        if not (state.thread and state.turn_since and state.time):
            return
        captures, span = self._thread.batch.captures, (state.turn_since, state.time)
        if not state.turn.offline:
            captures.append(Capture(state.thread, "turn", *span))
        if state.parent:
            captures.append(Capture(f"{state.parent}/{state.thread}", "subagent", *span))

    def _close_damage(self, end: float | None) -> None:
        state = self.state
        if state.damage:
            times = [time for time in (state.time, end) if time is not None]
            start, end = min(times, default=None), max(times, default=None)
            reason, state.damage = f"{state.damage} ({self.name})", None
            self._thread.gap(f"damage:{self.name}:{start}", reason, start, end)
