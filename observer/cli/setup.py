"""`observer init` and `observer undo`."""

import os
import shlex
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import closing

import click

from observer import config, locations, window
from observer.allowlist import stages
from observer.cli.consent import confirm, report_written, require_unconfined, show_diff
from observer.cli.options import answer, yes_option
from observer.look import Request
from observer.policy import editing, files, history
from observer.policy.editing import Draft
from observer.policy.model import Policy
from observer.store import database
from observer.terminal import bullets, heading, printable, show, wrap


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
    user = editing.require_valid(files.load(files.user_path(), "user"))
    draft = stages.stage_one(user, carve_outs)
    history_request = Request(config.load(), window.last("30d"), ("claude",))
    in_use = [] if carve_outs else answer(history_request, stages.carve_outs_in_use)
    if draft.changes:
        show_diff(editing.diff(user, draft.data))
    show(_explanation(draft, in_use))
    if not apply:
        show(["", "Nothing was changed. `observer init --apply` does it."])
    else:
        _apply(draft, yes)
    show(_alias())


def _explanation(draft: Draft, in_use: list[str]) -> Iterator[str]:
    if not draft.changes:
        yield printable(f"{draft.file.name} already has stage 1.")
    yield from heading("What stage 1 breaks")
    yield from bullets(stages.BREAKAGE)
    excluded = draft.get("sandbox.excludedCommands")
    if wanted := [p for p in in_use if excluded is files.MISSING or f"{p} *" not in excluded]:
        yield ""
        yield from wrap(
            f"Your history uses {', '.join(wanted)}, which cannot work in the sandbox. --carve-outs"
            " lets op, docker and ssh run with no sandbox at all, in every project."
        )
    enabled = Policy.current(None).setting("sandbox.enabled")
    if enabled and enabled.file.scope == "managed" and not enabled.value:
        yield from ["", *wrap(f"{enabled.file.name} switches the sandbox off, whatever we write.")]


def _apply(draft: Draft, yes: bool) -> None:
    require_unconfined()
    if draft.changes:
        confirm(f"Write {draft.file.name}?", yes)
    with closing(database.open_writable(locations.state_dir())) as store:
        # A write-denied path that does not exist gets a placeholder from the sandbox.
        locations.config_file().parent.mkdir(parents=True, exist_ok=True)
        if draft.changes:
            report_written(draft.file.name, history.apply(draft, "init"))
        if store.milestone("init") is None:
            store.set_milestone("init", time.time())


def _alias() -> Iterator[str]:
    own = os.path.abspath(sys.argv[0])
    found = shutil.which("observer")
    program = "observer" if found and os.path.realpath(found) == os.path.realpath(own) else own
    if os.path.basename(program) != "observer":
        program = "observer"
    yield from heading("Capture the hosts that your work reaches")
    yield "Put this in your shell's start-up file, work for a few days, then run"
    yield "`observer propose`:"
    yield printable(f"  alias claude={shlex.quote(f'{shlex.quote(program)} run -- claude')}")


@click.command()
@yes_option
def undo(yes: bool) -> None:
    """Take back our last change to a settings file, and keep later edits.

    \b
    Example:
      observer undo
    """
    require_unconfined()
    plan = history.plan_undo()
    show_diff(editing.diff(plan.file, plan.data))
    confirm(f"Take back `observer {plan.applied.command}` in {plan.file.name}?", yes)
    history.undo(plan)
    show([printable(f"Took back `observer {plan.applied.command}`.")])
