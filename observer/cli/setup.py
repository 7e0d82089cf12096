"""`observer init` and `observer undo`."""

from collections.abc import Iterator
from functools import partial

import click

from observer import config, locations, window
from observer.agents import registry
from observer.agents.interface import Agent
from observer.allowlist.disuse import programs_in_use
from observer.changes import applying, history, showing
from observer.cli.consent import confirm, report_written, show_diff
from observer.cli.options import agents_request, answer, yes_option
from observer.config import Config
from observer.errors import FAILED, USAGE, Refusal, describe
from observer.ingest import milestones, sources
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
@click.option(
    "--agent",
    "name",
    type=click.Choice(list(registry.PACKAGES)),
    help="Whose sandbox. One whose network this opens has to be named.",
)
@yes_option
def init(
    apply: bool, carve_outs: bool, without_kernel_logs: bool, name: str | None, yes: bool
) -> None:
    """Show or apply stage 1: the sandbox on, set up for your tools, with no allowlist yet.

    \b
    Example:
      observer init --apply
    """
    settings = config.load()
    in_use = list(map(registry.get, sources.agents_in_use(settings)))
    unasked = [] if name else [agent for agent in in_use if agent.starts_offline]
    if unasked == in_use:
        if apply:
            raise Refusal(f"nothing was changed. {_by_name_only(in_use[0])}", USAGE)
        show(wrap(f"Nothing was changed. {_by_name_only(in_use[0])}"))
        return
    agent = registry.get(name) if name else next(a for a in in_use if a not in unasked)
    if carve_outs and not agent.stages.CARVE_OUTS:
        raise click.UsageError(f"--carve-outs is not for {agent.words.title}")
    plan = planning.plan(agent, carve_outs, _programs_in_use(agent) if agent.tooling else ())
    logs = _unreadable_logs(agent, settings)
    if logs and without_kernel_logs:
        kernel_logs.leave_out(logs, plan.draft)
    show_diff(showing.whole(plan.draft))
    show(_explanation(plan, logs))
    if not apply:
        option = f" --agent {name}" if name else ""
        show(["", f"Nothing was changed. `observer init{option} --apply` does it."])
    else:
        _apply(agent, plan, logs, yes)
    if agent is installing.AGENT:
        show(_plugin_offer())
    show(heading("Capture the hosts that your work reaches"))
    show(map(printable, plan.briefing.capture))
    for other in unasked:
        show(["", *wrap(f"{other.words.title} was left as it is. {_by_name_only(other)}")])
    if settings.sources and agent.name not in settings.sources:
        where = locations.abbreviate(locations.config_file())
        warn(f'reports leave out {agent.words.title}: add "{agent.name}" to `sources` in {where}')


def _by_name_only(agent: Agent) -> str:
    return (
        f"{agent.words.title} has no network by default, and its stage 1 opens that, so it takes"
        f" `observer init --agent {agent.name}`."
    )


def _explanation(plan: Plan, logs: Unreadable | None) -> Iterator[str]:
    if plan.draft.is_empty:
        yield printable(f"{plan.draft.file.name} already has stage 1.")
    yield from heading("What stage 1 sets up")
    yield from bullets(plan.briefing.provisions)
    yield from heading("What will not work in the sandbox")
    yield from bullets(plan.briefing.breakage)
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
        is_settled = locations.config_file() in plan.draft.first_lines
        yield from wrap(
            f"They are left out. {kernel_logs.LOSS}" if is_settled else logs.choice, "  "
        )
    if plan.briefing.obstacles:
        yield from heading("Settle this first")
        yield from bullets(plan.briefing.obstacles)
    if plan.briefing.opens:
        yield from heading("This OPENS the network")
        yield from bullets(plan.briefing.opens)


def _programs_in_use(agent: Agent) -> list[str]:
    """Only hints come of it, so a store that cannot be used does not stop `init`."""
    request = agents_request(agent, window.last("30d"))
    programs = list(dict.fromkeys((*agent.stages.CARVE_OUTS, *limits.PROGRAMS)))
    try:
        return answer(request, partial(programs_in_use, programs))
    except (OSError, database.Error) as error:
        warn(f"your history could not be read: {describe(error)}")
        return []


def _unreadable_logs(agent: Agent, settings: Config) -> Unreadable | None:
    try:
        return answer(
            Request(settings, window.last("1m")), partial(kernel_logs.unreadable, agent.name)
        )
    except (OSError, database.Error) as error:
        warn(f"the kernel's logs could not be tried: {describe(error)}")
        return None


def _apply(agent: Agent, plan: Plan, logs: Unreadable | None, yes: bool) -> None:
    draft = plan.draft
    applying.require_possible(draft)
    if not draft.is_empty:
        opening = f"Open {agent.words.title}'s network? " if plan.briefing.opens else ""
        confirm(opening + applying.question_of(draft), yes)
    ours = locations.config_file()
    if logs and logs.line and ours not in draft.first_lines and not yes and _agrees(logs.question):
        kernel_logs.leave_out(logs, draft)
    # The change is on the screen already, and agreed to.
    backup = applying.apply(draft, "init", lambda *_: None)
    if draft.changes:
        report_written(draft.file.name, backup)
        tell(wrap(plan.briefing.restart))
    for path in draft.first_lines:
        tell(wrap(f"Added a line to {locations.abbreviate(path)}."))
    if logs and ours not in draft.first_lines:
        warn(f"reports stay UNOBSERVABLE while {logs.names} cannot be read")
    for obstacle in plan.briefing.obstacles:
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


@click.command()
@click.option(
    "--agent",
    "name",
    type=click.Choice(list(registry.PACKAGES)),
    help="Whose change. The default is the last one, of any agent.",
)
@yes_option
def undo(name: str | None, yes: bool) -> None:
    """Take back this profile's last change to a settings file, and keep later edits.

    \b
    Example:
      observer undo
    """

    def ask(question: str, diff: list[str]) -> None:
        show_diff(diff)
        confirm(question, yes)

    agent = registry.get(name) if name else history.last_changed()
    show([printable(f"Took back `observer {applying.undo(agent, ask)}`.")])
