"""`observer init` and `observer undo`."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import partial

import click

from observer import config, window
from observer.agents import drafts, registry
from observer.agents.drafts import Draft
from observer.agents.interface import Agent
from observer.allowlist.disuse import programs_in_use
from observer.changes import applying, showing
from observer.cli.consent import confirm, report_written, show_diff
from observer.cli.options import agents_request, answer, yes_option
from observer.errors import FAILED, Refusal, describe
from observer.grants.types import Exclusion
from observer.ingest import milestones
from observer.store import database
from observer.terminal import bullets, heading, printable, show, warn, wrap


@click.command()
@click.option("--apply", is_flag=True, help="Merge stage 1 into user settings.")
@click.option("--carve-outs", is_flag=True, help="Let op, docker and ssh run with no sandbox.")
@yes_option
def init(apply: bool, carve_outs: bool, yes: bool) -> None:
    """Show or apply stage 1: the sandbox on, with no allowlist yet.

    \b
    Example:
      observer init --apply
    """
    agent = registry.get()
    user = drafts.require_valid(agent.files.load(agent.files.user_path(), "user"))
    draft = agent.stages.stage_one(user, carve_outs)
    in_use = [] if carve_outs else _carve_outs_in_use(agent)
    if draft.changes:
        show_diff(showing.diff(user, draft.data))
    show(_explanation(agent, draft, in_use))
    if not apply:
        show(["", "Nothing was changed. `observer init --apply` does it."])
    else:
        _apply(agent, draft, yes)
    show(_alias(agent.name))


def _explanation(agent: Agent, draft: Draft, in_use: list[str]) -> Iterator[str]:
    if not draft.changes:
        yield printable(f"{draft.file.name} already has stage 1.")
    yield from heading("What stage 1 breaks")
    yield from bullets(agent.stages.BREAKAGE)
    excluded = draft.items(agent.grants.key_of(Exclusion))
    if wanted := [p for p in in_use if f"{p} *" not in excluded]:
        yield ""
        yield from wrap(
            f"Your history uses {', '.join(wanted)}, which cannot work in the sandbox. --carve-outs"
            " lets op, docker and ssh run with no sandbox at all, in every project."
        )
    enabled = agent.policy_in(None).switch
    if enabled and enabled.file.scope == "managed" and not enabled.value:
        yield from ["", *wrap(f"{enabled.file.name} switches the sandbox off, whatever we write.")]


def _carve_outs_in_use(agent: Agent) -> list[str]:
    """Only a hint comes of it, so a store that cannot be used does not stop `init`."""
    request = agents_request(config.load(), window.last("30d"))
    try:
        return answer(request, partial(programs_in_use, agent.stages.CARVE_OUTS))
    except (OSError, database.Error) as error:
        warn(f"your history could not be read: {describe(error)}")
        return []


def _apply(agent: Agent, draft: Draft, yes: bool) -> None:
    # The diff is on the screen already.
    backup = applying.apply(draft, "init", lambda question, _: confirm(question, yes))
    if draft.changes:
        report_written(draft.file.name, backup)
    try:
        milestones.note("init", agent.source().origin)
    except (OSError, database.Error) as error:
        message = f"stage 1 is in place, but its start is not on record ({describe(error)})"
        raise Refusal(f"{message}. Run this again.", FAILED) from error


def _alias(client: str) -> Iterator[str]:
    own = os.path.abspath(sys.argv[0])
    found = shutil.which("observer")
    program = "observer" if found and os.path.realpath(found) == os.path.realpath(own) else own
    if os.path.basename(program) != "observer":
        program = "observer"
    yield from heading("Capture the hosts that your work reaches")
    yield "Put this in your shell's start-up file, work for a few days, then run"
    yield "`observer propose`:"
    wrapped = shlex.join([program, "run", "--", client])
    yield printable(f"  alias {client}={shlex.quote(wrapped)}")


@click.command()
@yes_option
def undo(yes: bool) -> None:
    """Take back this profile's last change to a settings file, and keep later edits.

    \b
    Example:
      observer undo
    """

    def ask(question: str, diff: list[str]) -> None:
        show_diff(diff)
        confirm(question, yes)

    show([printable(f"Took back `observer {applying.undo(registry.get(), ask)}`.")])
