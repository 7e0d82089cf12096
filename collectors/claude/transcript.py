"""Follow one transcript, row by row, into commands and sightings."""

from msgspec import structs

from collectors.caching import pattern
from collectors.claude import declarations, results, rows, sightings
from collectors.claude.clock import Clock
from collectors.claude.filepolicy import policy_text
from collectors.claude.rows import Content, Damaged, Row
from collectors.claude.sightings import APPROVAL, SOURCE
from collectors.claude.state import State
from collectors.denial import Denial
from collectors.endpoints import split_endpoint
from collectors.inference import retries
from collectors.recent import remember
from collectors.records import (
    ANSWERED,
    CALLED,
    ENDED,
    EXCLUDED,
    OFF,
    OVERDUE,
    RETRY,
    Batch,
    Capture,
    Command,
    Escape,
    Evidence,
    Gap,
    Sandboxing,
)
from collectors.redact import redact_command
from collectors.sightings import of_denial

NOTIFICATION = (
    r"(?s)<task-notification>\s*<task-id>([\w-]+)</task-id>\s*<tool-use-id>([\w-]+)</tool-use-id>"
    r".*?<summary>.*?(?:; the sandbox blocked (\d{1,6}) sites?)?</summary>"
)
REMEMBERED = 400
EDITORS = ("Edit", "MultiEdit", "NotebookEdit", "Write", "Agent", "Task")


class TranscriptParser:
    def __init__(
        self, name: str, state: State | None = None, modified: float | None = None
    ) -> None:
        self.name, self.state = name, state or State()
        self.recognised = False
        self._batch = Batch()
        self._clock = Clock(name, self.state, modified)
        self._watch = retries.Watch(self.state.failures)
        self._strict: Capture | None = None
        # The awaited commands as they were written, which diagnosis needs and no cursor may hold.
        self._written: dict[str, str] = {}

    def recall(self, data: bytes) -> list[str]:
        """Take awaited commands' text from lines that an earlier reading passed, and name them."""
        awaited, found = self.state.awaited, []
        for row in rows.decode_rows(data):
            content = row.message.content if isinstance(row, Row) and row.message else ""
            for part in () if isinstance(content, str) else content:
                if part.id in awaited and (given := rows.input_of(part)):
                    self._written[part.id] = given.command
                    found.append(part.id)
        return found

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        state = self.state
        for row in rows.decode_rows(data):
            if isinstance(row, Damaged):
                self.lose(row.reason)
                continue
            if row.timestamp:
                self._clock.stamp = row.timestamp
                if state.damage or state.born is None:
                    self._clock.orient()
            kind = row.type
            if kind:
                self.recognised = True
            if kind == "assistant":
                self._assistant(row)
            elif kind == "user":
                self._user(row)
            elif kind == "attachment":
                self._attachment(row)
            elif kind == "queue-operation":
                self._notification(row, rows.text_of(row.content))
            elif row.permission_mode:
                state.mode = row.permission_mode
            elif row.sandboxed is not None and kind != "api-request-blob":
                self._clock.gap(row.uuid, "a Bash result is in a row of a type that we do not know")

    def lose(self, reason: str) -> None:
        self._clock.lose(reason)

    def take(self) -> Batch:
        """Hand over what was found so far."""
        self._batch.gaps += self._clock.take()
        self._watch.settle()
        self._written = {c: self._written[c] for c in self.state.awaited if c in self._written}
        batch, self._batch = self._batch, Batch()
        batch.commands.extend(self.state.pending.values())
        if self._strict:
            batch.captures.append(self._strict)
        return batch

    def _attachment(self, row: Row) -> None:
        attachment, state = row.attachment, self.state
        if attachment is None:
            return
        if attachment.type == "sandbox_instructions":
            if self._strict:
                self._batch.captures.append(self._strict)
            state.policy = policy_text(rows.text_of(attachment.content) or "")
            state.policy_since, state.strict, self._strict = self._clock.now(), False, None
        elif attachment.type == "queued_command":
            self._notification(row, rows.text_of(attachment.prompt))

    def _assistant(self, row: Row) -> None:
        message, state = row.message, self.state
        if message is None or isinstance(message.content, str):
            return
        if state.pending and (message.id != state.message or len(state.pending) > REMEMBERED):
            # The model has gone on, so each result was written, in a form that we missed.
            for command in state.pending.values():
                self._unparsed(command)
            state.pending.clear()
        for part in message.content:
            if part.name in ("Bash", "Monitor") and part.type == "tool_use":
                state.message = message.id
                self._call(row, part)
            elif part.name in EDITORS:
                self._watch.spoil()

    def _call(self, row: Row, call: Content) -> None:
        given = rows.input_of(call)
        command = self._command(
            row,
            call.id,
            redact_command(given.command) if given else None,
            RETRY if given and given.escape in (True, "true") else None,
        )
        if call.name == "Bash":
            self.state.pending[call.id] = command
            if given:
                self._written[call.id] = given.command
            if given and given.allowed_domains:
                targets = declarations.targets(given.allowed_domains)
                remember(self.state.declared, call.id, targets, REMEMBERED)
        else:
            self._started(structs.replace(command, sandboxing="monitor"))

    def _command(self, row: Row, call: str, text: str | None, why: Escape | None) -> Command:
        state, now = self.state, self._clock.now() or 0.0
        state.project = state.project or row.cwd
        # A fork copies rows that are older than its own first one.
        original = now >= (state.born or 0) - 0.01
        return Command(
            call, now, None, CALLED, original, "pending", why, text,
            row.session_id, state.project, state.mode, row.entrypoint, row.version,
        )  # fmt: skip

    def _started(self, command: Command) -> None:
        self._batch.commands.append(command)
        remember(self.state.background, command.call, command, REMEMBERED)

    def _unparsed(self, command: Command) -> None:
        reason, now = "a Bash call has no result that we can parse", self._clock.now()
        self._batch.gaps.append(Gap(SOURCE, _overdue_key(command), command.start, now, reason))
        self._batch.commands.append(_at_stage(command, OVERDUE, now, "unknown", None))
        remember(self.state.overdue, command.call, command, REMEMBERED)

    def _user(self, row: Row) -> None:
        state = self.state
        state.project = state.project or row.cwd
        if row.permission_mode:
            state.mode = row.permission_mode
        content = row.message.content if row.message else ""
        answered = False
        if isinstance(content, str):
            if row.is_meta and content.startswith(APPROVAL):
                found = sightings.of_approval(
                    row, content, state.ports, self._clock.now(), state.project
                )
                self._batch.sightings.extend(found)
            else:
                self._notification(row, content)
        elif state.pending or state.overdue or row.sandboxed is not None:
            for part in content:
                if part.type != "tool_result":
                    continue
                command = state.pending.pop(part.tool_use_id, None)
                if command is None and (command := state.overdue.pop(part.tool_use_id, None)):
                    self._batch.healed.append(_overdue_key(command))
                if command or row.sandboxed is not None:
                    answered = True
                    command = command or self._command(row, part.tool_use_id, None, None)
                    self._result(row, part, command)
        if not answered and (row.sandboxed is not None or row.sandbox_violations):
            self._clock.gap(row.uuid, "a Bash result has a shape that we cannot parse")

    def _result(self, row: Row, result: Content, command: Command) -> None:
        state, now = self.state, self._clock.now()
        written = self._written.get(command.call, command.text)
        declared = state.declared.pop(command.call, [])
        command = structs.replace(command, failed=bool(result.is_error))
        if not row.timestamp:
            self.lose("a Bash result has no time")
        if row.sandboxed is False:
            why = command.why or (EXCLUDED if state.policy_since else OFF)
            self._finish(row, _at_stage(command, ANSWERED, now, "unsandboxed", why))
            if state.failures and not command.failed and not rows.in_background(row):
                self._retried(command, written or "")
            self._watch.note(command)
            return
        output = rows.text_of(result.content)
        if row.sandboxed is None and results.never_ran(row, result, output):
            self._batch.commands.append(_at_stage(command, ANSWERED, now, "refused", None))
            return
        decision = row.permission_decision
        if decision and decision.reason_type == "mode" and command.mode in ("default", "auto"):
            # The mode was switched during the turn, to one that asks nobody.
            command = structs.replace(command, mode="unknown")
        if declarations.ran_in_auto_mode(row, command):
            declarations.add(self._batch, command, declared)
        sandboxing: Sandboxing = "sandboxed" if row.sandboxed else "unknown"
        escaped = command.why == RETRY and not row.sandboxed
        command = _at_stage(command, ANSWERED, now, sandboxing, None)
        if state.failures:
            self._watch.note(command)
        if output is None:
            self._clock.gap(command.call, "a Bash result has a shape that we cannot parse")
        if not escaped and results.may_tell(row, output or "", written, bool(command.failed)):
            command = self._diagnosed(row, command, written, output or "")
        self._finish(row, command)
        if state.strict and row.session_id and now:
            self._strict = Capture(row.session_id, "strict", state.policy_since or now, now)

    def _finish(self, row: Row, command: Command) -> None:
        # A sandboxed command that has the field has ended, and most have it.
        if row.sandbox_violations is None and rows.in_background(row):
            self._started(structs.replace(command, end=None))
        else:
            self._batch.commands.append(command)

    def _diagnosed(self, row: Row, command: Command, written: str | None, output: str) -> Command:
        run = results.run_of(row, output, command, written, self.state.policy)
        reading = results.read(row, output, run)
        if reading.loss:
            self._clock.gap(command.call, reading.loss, command.start)
        for denial in reading.recorded:
            self._sight(row.uuid, written, command, denial, "recorded")
            if denial.cause in ("not-listed", "not-managed"):
                self.state.strict = True
        for denial in reading.inferred:
            self._sight(row.uuid, written, command, denial, "inferred")
        if reading.guess:
            self._watch.add(command, reading.guess)
        return structs.replace(command, suspicion=reading.suspicion)

    def _retried(self, retry: Command, written: str) -> None:
        for failed, guess in self._watch.proved(retry, written, self._written):
            self._sight(None, self._written[failed.call], failed, guess, "inferred")
            # A record of a later stage replaces the one that has the suspicion.
            self._batch.commands.append(structs.replace(failed, stage=ENDED))

    def _sight(
        self,
        key: str | None,
        written: str | None,
        command: Command,
        denial: Denial,
        evidence: Evidence,
    ) -> None:
        if denial.kind == "network" and denial.target and (host := denial.subject):
            remember(self.state.ports, host, split_endpoint(denial.target)[1], REMEMBERED)
        sighting = of_denial(SOURCE, key, command.end, written, command, denial, evidence)
        self._batch.sightings.append(sighting)

    def _notification(self, row: Row, text: str | None) -> None:
        if not text or not text.startswith("<task-notification>"):
            return
        match = pattern(NOTIFICATION).match(text[:20000])
        if not match:
            if "the sandbox blocked" in text.partition("</summary>")[0]:
                self._clock.gap(
                    row.uuid, "a background command's notice is in a form we cannot parse"
                )
            return
        _, call, sites = match.groups()
        command = self.state.background.get(call)
        if command and "<status>" in text:
            del self.state.background[call]
            ended = _at_stage(command, ENDED, self._clock.now(), command.sandboxing, command.why)
            self._batch.commands.append(ended)
        if sites:
            started = command.text if command else None
            sighting = sightings.of_notice(
                row, match, started, self._clock.now(), self.state.project
            )
            self._batch.sightings.append(sighting)


def _at_stage(
    command: Command, stage: int, end: float | None, sandboxing: Sandboxing, why: Escape | None
) -> Command:
    return structs.replace(command, end=end, stage=stage, sandboxing=sandboxing, why=why)


def _overdue_key(command: Command) -> str:
    return f"overdue:{command.call}:{command.start}"
