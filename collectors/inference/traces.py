"""Diagnose a command that ran under `observer trace`, whose lines outrank a reading of errors."""

from dataclasses import replace

from collectors import traced
from collectors.caching import pattern
from collectors.causes import Cause
from collectors.denial import Denial
from collectors.inference.diagnosis import Diagnosis, diagnose
from collectors.inference.files import REASONS
from collectors.inference.quick import MASKS
from collectors.inference.run import Run
from collectors.inference.suspicions import UNTRACEABLE, Suspicion
from collectors.redact import redact_text
from collectors.work import steps

OPERATIONS = {"file-read": "read", "file-write": "write", "network": "connect", "socket": "connect"}


def diagnose_trace(output: str, run: Run) -> Diagnosis:
    """Unlike an error, a trace leaves a suspicion even where the exit status was 0."""
    trace = traced.read(output)
    is_alone = len(steps(run.command)) == 1
    work = replace(run, command=traced.unwrapped(run.command or "")) if is_alone else run
    printed = diagnose(pattern(traced.LINE).sub("", output), work)
    if trace is None:
        return printed if printed.denials else Diagnosis([], Suspicion.UNTRACED)
    denials = list(dict.fromkeys(_denial(refused, run) for refused in trace.refusals))
    kinds = {denial.kind for denial in denials}
    denials += [denial for denial in printed.denials if denial.kind not in kinds]
    if denials:
        return Diagnosis(denials)
    if trace.complete:
        is_open = printed.suspicion in UNTRACEABLE or not is_alone
        return Diagnosis([], printed.suspicion if is_open else None)
    may_have_failed = run.failed or any(mask in (run.command or "") for mask in MASKS)
    return Diagnosis([], Suspicion.UNTRACED if may_have_failed else None)


def _denial(refused: traced.Refused, run: Run) -> Denial:
    target = refused.target and redact_text(refused.target)
    cause: Cause = refused.cause
    if cause == "read-only" and target and run.lets_write(target) and not run.in_project(target):
        cause = "absent-grant"
    operation = OPERATIONS.get(refused.kind, refused.operation)
    reason = REASONS.get(cause, "refused, as its trace shows")
    process = refused.process and redact_text(refused.process)
    return Denial(refused.kind, cause, operation, target, reason, process)
