"""Find the denials in one Bash result."""

from collectors.claude import violations
from collectors.claude.inference import Denial, Run, has_error_text, infer, only_prints
from collectors.claude.rows import Content, Row

REFUSALS = ("<tool_use_error>", "The user doesn't want", "Permission ", "[Request interrupted")


def never_ran(row: Row, result: Content, output: str | None) -> bool:
    decision = row.permission_decision
    if row.tool_denial_kind or (decision and decision.decision == "reject"):
        return True
    return bool(result.is_error and output and output.startswith(REFUSALS))


def may_tell(row: Row, output: str) -> bool:
    """A quick test that most results fail."""
    if row.sandbox_violations or row.tool_result_remedy:
        return True
    return (row.sandbox_violations is None and violations.OPEN in output) or has_error_text(output)


def read(row: Row, output: str, run: Run) -> tuple[list[Denial], list[Denial], str | None]:
    """The recorded denials, the inferred ones, and why some may be missing."""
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
    for denial in infer(violations.without_last_block(output), run):
        repeats = denial.subject in subjects if denial.target else denial.kind in kinds
        if not repeats and (row.sandboxed or denial.cause == "read-only"):
            inferred.append(denial)
    return recorded, inferred, loss


def _only_printed(denial: Denial, run: Run) -> bool:
    if not only_prints(run):
        return False
    name = (denial.target or "").rpartition("/")[2]
    return denial.kind == "network" or not name or name not in (run.command or "")
