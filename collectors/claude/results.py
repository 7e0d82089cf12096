"""Find the denials in one Bash result."""

import sys
from functools import partial

from msgspec import Struct

from collectors import traced
from collectors.caching import pattern
from collectors.claude import violations
from collectors.claude.filepolicy import parse_policy
from collectors.claude.rows import Content, Row
from collectors.denial import Denial
from collectors.inference import quick
from collectors.inference.diagnosis import diagnose, guess_for_retry
from collectors.inference.platforms import Platform, platform_of
from collectors.inference.retries import Guess
from collectors.inference.run import Run
from collectors.inference.shown import Showing
from collectors.inference.traces import diagnose_trace
from collectors.records import Command

REFUSALS = ("<tool_use_error>", "The user doesn't want", "Permission ", "[Request interrupted")
EXIT = r"Exit code (\d{1,3})\n?"
THIS_PLATFORM: Platform = "macos" if sys.platform == "darwin" else "linux"


class Reading(Struct, frozen=True):
    """`loss` is why denials may be missing. `guess` is the one that a passing retry would prove."""

    recorded: list[Denial] = []
    inferred: list[Denial] = []
    loss: str | None = None
    suspicion: str | None = None
    guess: Guess | None = None


def never_ran(row: Row, result: Content, output: str | None) -> bool:
    decision = row.permission_decision
    if row.tool_denial_kind or (decision and decision.decision == "reject"):
        return True
    return bool(result.is_error and output and output.startswith(REFUSALS))


def may_tell(row: Row, output: str, command: str | None, failed: bool) -> bool:
    """A quick test that most results fail."""
    if row.sandbox_violations or row.tool_result_remedy:
        return True
    if row.sandbox_violations is None and violations.OPEN in output:
        return True
    return quick.may_tell(output, command, failed) or traced.runs_trace(command or "")


def run_of(row: Row, output: str, command: Command, written: str | None, policy: str | None) -> Run:
    stated = pattern(EXIT).match(output)
    status = (int(stated[1]) if stated else 1) if command.failed else 0
    platform = platform_of(command.project, output, THIS_PLATFORM)
    return Run(written, status, row.cwd, command.project, parse_policy(policy), platform)


def read(row: Row, output: str, run: Run) -> Reading:
    remedy, field = row.tool_result_remedy, row.sandbox_violations
    block = violations.last_block(output)
    recorded: list[Denial] = []
    inferred: list[Denial] = []
    loss = None
    if field or (isinstance(remedy, dict) and remedy.get("kind") == "sandbox_violation"):
        recorded, loss = violations.combine(field or [], block)
    elif field is None and (run.failed or row.sandboxed):
        # An old client leaves only the block, and only when the command fails.
        inferred = [d for d in violations.combine([], block)[0] if not _only_printed(d, run)]

    # An error that follows from a listed denial is not a second one.
    subjects = {denial.subject for denial in recorded + inferred}
    kinds = {denial.kind for denial in recorded + inferred}
    printed = violations.without_last_block(output)
    if run.failed and (stated := pattern(EXIT).match(printed)):
        printed = printed[stated.end() :]
    is_trace = traced.runs_trace(run.command or "")
    diagnosis = (diagnose_trace if is_trace else diagnose)(printed, run)
    for denial in diagnosis.denials:
        repeats = denial.subject in subjects if denial.target else denial.kind in kinds
        if not repeats and (row.sandboxed or denial.cause == "read-only"):
            inferred.append(denial)
    if recorded or inferred or not row.sandboxed:
        return Reading(recorded, inferred, loss)
    suspicion = diagnosis.suspicion and diagnosis.suspicion.value
    if is_trace or not run.failed:
        return Reading(loss=loss, suspicion=suspicion)
    return Reading(
        loss=loss, suspicion=suspicion, guess=partial(guess_for_retry, printed, run, diagnosis)
    )


def _only_printed(denial: Denial, run: Run) -> bool:
    if not Showing(run).only_prints:
        return False
    name = (denial.target or "").rpartition("/")[2]
    return denial.kind == "network" or not name or name not in (run.command or "")
