"""Make a change, or take one back, in one call: check that it can be done, ask, and write."""

from collections.abc import Callable
from pathlib import Path

from observer.agents import drafts, registry
from observer.agents.drafts import Draft
from observer.agents.interface import Agent
from observer.changes import belongings, history, showing, writing
from observer.confinement import confinement
from observer.errors import Refusal

# It is given the question and the redacted diff, and returns only if the user agrees.
Ask = Callable[[str, list[str]], None]


def require_unconfined() -> None:
    """A sandboxed command must not change what holds it."""
    if sign := confinement():
        raise Refusal(f"run this in your own terminal: it is inside a sandbox ({sign})")


def require_possible(draft: Draft) -> None:
    require_unconfined()
    if draft.changes:
        writing.require_writable(drafts.require_valid(draft.file))


def apply(draft: Draft, command: str, ask: Ask) -> Path | None:
    """Returns the backup of the old file. An empty draft only renews the files that are ours."""
    require_possible(draft)
    if draft.is_empty:
        with writing.all_or_nothing(draft.file) as litter:
            belongings.make(draft, litter)
        return None
    ask(question_of(draft), showing.whole(draft))
    return history.apply(draft, command)


def question_of(draft: Draft) -> str:
    return f"Write {draft.file.name}?" if draft.changes else "Make this change?"


def export(draft: Draft) -> None:
    """Write a new file that the client does not read by itself, and so changes no setting."""
    with writing.all_or_nothing(draft.file) as litter:
        content = registry.get(draft.file.agent).text.render(draft.data, None)
        writing.replace(draft.file, content, litter)


def undo(agent: Agent, ask: Ask) -> str:
    """Take back this profile's last change. Returns the command that made it."""
    require_unconfined()
    plan = history.plan_undo(agent)
    if plan.content != plan.file.raw:
        writing.require_writable(plan.file)
    question = f"Take back `observer {plan.applied.command}` in {plan.file.name}?"
    lines = [*showing.diff(plan.file, plan.data), *showing.removals(plan.applied)]
    ask(question, lines + showing.openings(plan.file, plan.data))
    history.undo(plan)
    return plan.applied.command
