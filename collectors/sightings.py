"""Tie a denial that a command's result shows to that command."""

from collectors import shell
from collectors.denial import Denial
from collectors.records import Command, Evidence, Sighting
from collectors.redact import redact_text


def of_denial(
    source: str,
    key: str | None,
    time: float | None,
    written: str | None,
    command: Command,
    denial: Denial,
    evidence: Evidence,
) -> Sighting:
    """`written` is the command before redaction."""
    process = denial.process or shell.program_for(written, denial.subject)
    if process and process in (written or "") and process not in (command.text or ""):
        # What redaction took out of the command must not come back as a program's name.
        process = None
    return Sighting(
        source, f"{key or command.start}:{command.call}:{denial.kind}:{denial.target}", time,
        "transcript", denial.kind, denial.cause, denial.operation, denial.target,
        process and redact_text(process), denial.pid,
        reason=denial.reason, evidence=evidence, proof="transcript",
        session=command.session, call=command.call,
        command=command.text, directory=command.project,
    )  # fmt: skip
