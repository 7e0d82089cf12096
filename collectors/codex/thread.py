"""What is known of one thread, and the records that its commands come to."""

import posixpath

from msgspec import Struct, field, structs

from collectors.codex import findings, turns
from collectors.codex.outputs import Result
from collectors.codex.scripts import Ask
from collectors.codex.turns import Turn
from collectors.denial import Denial
from collectors.endpoints import endpoint
from collectors.inference import retries
from collectors.recent import remember
from collectors.records import (
    ANSWERED,
    CALLED,
    OVERDUE,
    RETRY,
    Batch,
    Command,
    Evidence,
    Gap,
    Sighting,
)
from collectors.redact import redact_command, redact_host
from collectors.sightings import of_denial

SOURCE = "codex"
HOLE = "it failed, and Codex kept only the two ends of its output"
NO_TRACE = "its result left no trace, as that of a denied command often does in Codex"
MAX_WAITING = 100
# An item can be written just after the output that tells the same.
LATE = 5


class Job(Struct, gc=False):
    """A command that may have more to tell. `process` is Codex's number for one that runs on.

    One whose output was printed without its exit code `may_run_on`.
    """

    command: Command
    turn: Turn
    directory: str | None
    process: str | None = None
    denied: bool = False
    may_run_on: bool = False


class State(Struct, omit_defaults=True):
    """All that must be carried from one read of a file to the next. It holds no raw text.

    Rows before the ordinal `first_own`, or the time `own_since`, are copies of a parent's. The
    commands in `waiting` have had no item yet. An allow rule can hold a secret, so only
    the offsets between which the rules are stated are kept, as `rules_at`.
    """

    thread: str | None = None
    parent: str | None = None
    originator: str | None = None
    version: str | None = None
    first_own: int = 0
    own_since: float = 0
    time: float | None = None
    turn: Turn = field(default_factory=Turn)
    turn_since: float | None = None
    rules_at: tuple[int, int] | None = None
    proxied: bool = False
    waiting: list[Job] = []
    failures: list[retries.Failure] = []
    damage: str | None = None


class Thread:
    def __init__(self, state: State, proxied: bool) -> None:
        """`proxied` is whether the user's settings have the proxy on."""
        self.state, self._proxied = state, proxied
        self.prefixes: list[list[str]] | None = None
        self.batch = Batch()
        self._commands: dict[str, Command] = {}
        self.retries = retries.Watch(state.failures)
        # What a retry is held against. Text that redaction has changed matches none.
        self._written = {f.command.call: f.command.text or "" for f in state.failures}

    def take(self) -> Batch:
        batch, self.batch = self.batch, Batch()
        batch.commands.extend(self._commands.values())
        self._commands.clear()
        return batch

    def begin(self, call: str, start: float, ask: Ask) -> Job:
        state, turn = self.state, self.state.turn
        sandboxing, why = turns.sandboxing(turn, self.prefixes, ask.text, ask.escalated)
        command = Command(
            call, start, None, CALLED, True, sandboxing, why, ask.text and redact_command(ask.text),
            state.thread, turn.directory, turn.mode, state.originator, state.version,
        )  # fmt: skip
        if ask.directory:
            return Job(command, turn, posixpath.join(turn.directory or "", ask.directory))
        return Job(command, turn, turn.directory)

    def pending(self, job: Job) -> None:
        self._commands[job.command.call] = structs.replace(job.command, sandboxing="pending")

    def unrun(self, job: Job, now: float) -> None:
        self._update(job, end=now, stage=_next(job), sandboxing="refused", why=None, suspicion=None)

    def untraced(self, job: Job, now: float) -> None:
        is_suspect = job.command.sandboxing != "unsandboxed" and not job.denied
        self._update(job, end=now, stage=OVERDUE, suspicion=NO_TRACE if is_suspect else None)
        if job.command.why == RETRY:
            # It may never have been reached, or approved.
            unproven = structs.replace(job.command, sandboxing="unknown", why=None)
            self._commands[unproven.call] = unproven

    def waiting(self, now: float) -> list[Job]:
        """The commands whose item may still come."""
        waiting = self.state.waiting
        if waiting:
            waiting[:] = [job for job in waiting[-MAX_WAITING:] if _may_come(job, now)]
        return waiting

    def settle(
        self, job: Job, result: Result, written: str | None, now: float, has_hole: bool = False
    ) -> None:
        """Take in a result, or one more piece of that of a command which runs on.

        One that `has_hole` may have lost the words of its denial.
        """
        state, command = self.state, job.command
        written = written or command.text
        if refusal := findings.refusal_in(result):
            state.proxied = state.proxied or not result.is_loose
            self._sight(job, written, refusal, "inferred" if result.is_loose else "recorded", now)
        found = self.infer(job, result, written)
        for denial in found.denials:
            if not (refusal and denial.kind == "network"):
                self._sight(job, written, denial, "inferred", now)
        suspicion = found.suspicion.value if found.suspicion and not job.denied else None
        if has_hole and not (suspicion or job.denied or job.command.sandboxing == "unsandboxed"):
            suspicion = HOLE
        if result.status is None:
            job.process = result.process
            self._update(job, end=None, stage=_next(job), suspicion=suspicion)
        else:
            failed = result.status != 0
            self._update(job, end=now, stage=_next(job), failed=failed, suspicion=suspicion)
            if state.failures or found.guess:
                self._try_as_retry(job, written or "", None if job.denied else found.guess)

    def infer(self, job: Job, result: Result, written: str | None) -> findings.Findings:
        if job.command.sandboxing == "unsandboxed":
            return findings.NONE
        proxied = self.state.proxied or self._proxied
        return findings.infer(result, written, job.turn, job.directory, proxied)

    def approved(self, host: str, now: float) -> None:
        thread, target = self.state.thread, endpoint(redact_host(host), None)
        self.batch.sightings.append(
            Sighting(
                SOURCE, f"{now}:{thread}:approval:{target}", now, "transcript",
                "network", "approved", "approval", target,
                reason="approved at the prompt", verdict="allowed", proof="transcript",
                session=thread, directory=self.state.turn.directory,
            )
        )  # fmt: skip

    def gap(self, key: str, reason: str, start: float | None, end: float | None) -> None:
        self.batch.gaps.append(Gap(SOURCE, key, start, end, reason))

    def _update(self, job: Job, **changes: object) -> None:
        job.command = self._commands[job.command.call] = structs.replace(job.command, **changes)

    def _try_as_retry(self, job: Job, written: str, guess: retries.Guess | None) -> None:
        command = job.command
        if command.sandboxing == "unsandboxed" and not command.failed:
            for failed, denial in self.retries.proved(command, written, self._written):
                first = Job(failed, job.turn, None)
                self._sight(first, self._written[failed.call], denial, "inferred", failed.end)
                self._update(first, stage=_next(first), suspicion=None)
        self.retries.note(command)
        if guess:
            self.retries.add(command, guess)
            remember(self._written, command.call, written, MAX_WAITING)

    def _sight(
        self, job: Job, written: str | None, denial: Denial, evidence: Evidence, time: float | None
    ) -> None:
        job.denied = True
        sighting = of_denial(SOURCE, None, time, written, job.command, denial, evidence)
        self.batch.sightings.append(sighting)


def _next(job: Job) -> int:
    """The store keeps the record of the later stage."""
    return max(job.command.stage + 1, ANSWERED)


def _may_come(job: Job, now: float) -> bool:
    is_recent = now - (job.command.end or now) < LATE
    return job.command.failed is None or job.may_run_on or is_recent
