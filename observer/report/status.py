"""The verdict of a report. The first rule that applies wins."""

from typing import Literal

from msgspec import Struct

from observer import errors

Name = Literal["ok", "violations", "unobservable", "skipped"]
EXIT: dict[Name, int] = {
    "ok": errors.OK,
    "violations": errors.VIOLATIONS,
    "unobservable": errors.UNOBSERVABLE,
    "skipped": errors.SKIPPED,
}


class Status(Struct, frozen=True):
    """`count` is None unless we could look: "could not look" is never zero."""

    name: Name
    count: int | None = None
    reason: str | None = None
    complete: bool = False


def unvouched(agents: dict[str, dict[str, int]]) -> list[str]:
    """One agent's sandboxed commands say nothing for those of another."""
    if not any(counts["sandboxed"] for counts in agents.values()):
        return []
    return [
        f"{name} ran commands, and its files do not show whether they were sandboxed"
        for name, counts in agents.items()
        if counts["unknown"] and not counts["sandboxed"]
    ]


def decide(
    fault: str | None, shortcomings: list[str], seen: int, commands: dict[str, int]
) -> Status:
    if fault:
        return Status("unobservable", reason=fault)
    reason = "; ".join(shortcomings[:3]) or None
    if len(shortcomings) > 3:
        reason = f"{reason}; and {len(shortcomings) - 3} more"
    if seen:
        return Status("violations", seen, reason, complete=not shortcomings)
    if shortcomings:
        return Status("unobservable", reason=reason)
    if commands["unknown"] and not commands["sandboxed"]:
        reason = "commands ran, and this client does not record whether they were sandboxed"
        return Status("unobservable", reason=reason)
    if commands["unsandboxed"] and not commands["sandboxed"]:
        return Status("skipped", reason="commands ran, and none was sandboxed", complete=True)
    return Status("ok", 0, complete=True)
