"""`observer init` and `observer undo`."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from functools import partial

import click

from observer import config, locations, window
from observer.agents import registry
from observer.agents.interface import Agent
from observer.allowlist.disuse import programs_in_use
from observer.changes import applying, showing
from observer.cli.consent import confirm, report_written, show_diff
from observer.cli.options import agents_request, answer, yes_option
from observer.config import Config
from observer.errors import FAILED, Refusal, describe
from observer.ingest import milestones
from observer.ingest.request import Request
from observer.plugin import installing
from observer.setup import kernel_logs, limits, planning
from observer.setup.kernel_logs import Unreadable
from observer.setup.planning import Plan
from observer.store import database
from observer.terminal import bullets, heading, printable, show, tell, warn, wrap


@click.command()
@click.option("--apply", is_flag=True, help="Merge stage 1 into user settings.")
@click.option("--carve-outs", is_flag=True, help="Let op, docker and ssh run with no sandbox.")
@click.option("--without-kernel-logs", is_flag=True, help="Leave out those that you cannot read.")
@yes_option
def init(apply: bool, carve_outs: bool, without_kernel_logs: bool, yes: bool) -> None:
    """Show or apply stage 1: the sandbox on, set up for your tools, with no allowlist yet.

    \b
    Example:
      observer init --apply
    """
    agent, settings = registry.get(), config.load()
    plan = planning.plan(agent, carve_outs, _programs_in_use(agent))
    logs = _unreadable_logs(settings)
    if logs and without_kernel_logs:
        kernel_logs.leave_out(logs, plan.draft)
    show_diff(showing.whole(plan.draft))
    show(_explanation(plan, logs))
    if not apply:
        show(["", "Nothing was changed. `observer init --apply` does it."])
    else:
        _apply(agent, plan, logs, yes)
    show(_plugin_offer())
    show(_alias(agent.name))


def _explanation(plan: Plan, logs: Unreadable | None) -> Iterator[str]:
    if plan.draft.is_empty:
        yield printable(f"{plan.draft.file.name} already has stage 1.")
    yield from heading("What stage 1 sets up")
    yield from bullets(plan.provisions)
    yield from heading("What will not work in the sandbox")
    yield from bullets(plan.breakage)
    for limit in plan.limits:
        yield from wrap(limit.what, "  - ")
        yield from wrap(limit.way, "    Way:  ")
        if limit.cost:
            yield from wrap(limit.cost, "    Cost: ")
    if plan.wanted_carve_outs:
        yield ""
        yield from wrap(
            f"Your history uses {', '.join(plan.wanted_carve_outs)}, which cannot work in the"
            " sandbox. --carve-outs lets op, docker and ssh run with no sandbox at all, in every"
            " project."
        )
    if logs:
        yield from heading("Kernel logs that you cannot read")
        yield from bullets(logs.reasons)
        yield from wrap(logs.choice, "  ")
    if plan.obstacles:
        yield from heading("Settle this first")
        yield from bullets(plan.obstacles)


def _programs_in_use(agent: Agent) -> list[str]:
    """Only hints come of it, so a store that cannot be used does not stop `init`."""
    request = agents_request(agent, window.last("30d"))
    programs = list(dict.fromkeys((*agent.stages.CARVE_OUTS, *limits.PROGRAMS)))
    try:
        return answer(request, partial(programs_in_use, programs))
    except (OSError, database.Error) as error:
        warn(f"your history could not be read: {describe(error)}")
        return []


def _unreadable_logs(settings: Config) -> Unreadable | None:
    try:
        return answer(Request(settings, window.last("1m")), kernel_logs.unreadable)
    except (OSError, database.Error) as error:
        warn(f"the kernel's logs could not be tried: {describe(error)}")
        return None


def _apply(agent: Agent, plan: Plan, logs: Unreadable | None, yes: bool) -> None:
    draft = plan.draft
    applying.require_possible(draft)
    if not draft.is_empty:
        confirm(applying.question_of(draft), yes)
    if logs and logs.line and not draft.first_lines and not yes and _agrees(logs.question):
        kernel_logs.leave_out(logs, draft)
    # The change is on the screen already, and agreed to.
    backup = applying.apply(draft, "init", lambda *_: None)
    if draft.changes:
        report_written(draft.file.name, backup)
        tell(wrap("Restart the sessions that are running: they lack the sandbox's variables."))
    for path, line in draft.first_lines.items():
        tell(wrap(f"Added {line} to {locations.abbreviate(path)}."))
    if logs and not draft.first_lines:
        warn(f"reports stay UNOBSERVABLE while {logs.names} cannot be read")
    for obstacle in plan.obstacles:
        tell(wrap(obstacle, "observer: ", "  "))
    try:
        milestones.note("init", agent.source().origin)
    except (OSError, database.Error) as error:
        message = f"stage 1 is in place, but its start is not on record ({describe(error)})"
        raise Refusal(f"{message}. Run this again.", FAILED) from error


def _agrees(question: str) -> bool:
    try:
        confirm(question, yes=False)
    except Refusal:
        return False
    return True


def _plugin_offer() -> Iterator[str]:
    if not installing.is_installed():
        yield from heading("Tell the agent what the sandbox refused")
        yield from wrap(
            "`observer plugin install` has it advised at once, after a blocked command."
        )


def _alias(client: str) -> Iterator[str]:
    name = f"observer-{client}"
    beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), name)
    found = shutil.which(name)
    is_on_path = found and os.path.realpath(found) == os.path.realpath(beside)
    program = beside if os.path.exists(beside) and not is_on_path else name
    yield from heading("Capture the hosts that your work reaches")
    yield "Put this in your shell's start-up file, work for a few days, then run"
    yield "`observer propose`:"
    yield printable(f"  alias {client}={shlex.quote(shlex.quote(program))}")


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
