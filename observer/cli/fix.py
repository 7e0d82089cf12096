"""`observer fix`."""

from collections.abc import Iterator
from typing import Any

import click

from observer import config, errors, window
from observer.agents.interface import Policies
from observer.changes import applying
from observer.cli.consent import confirm, report_written, show_diff
from observer.cli.options import agent_of, agent_option, answer, warn_of, yes_option
from observer.diagnosis.case import FIX_DAYS
from observer.events.reading import Filters
from observer.fix import choosing, drafting
from observer.ingest.request import Request
from observer.report.build import Report, build
from observer.terminal import bullets, heading, plural, printable, show, tell, wrap

COMMANDS_SHOWN = 20


@click.command()
@click.argument("targets", nargs=-1, metavar="[TARGET]...")
@click.option("--window", "length", metavar="DURATION", help="How far back: 15m, 2h, 7d.")
@agent_option
@yes_option
def fix(targets: tuple[str, ...], length: str | None, yes: bool, **options: Any) -> int:
    """Apply the report's remedies to user settings. It shows the change, and asks.

    With no TARGET it applies only those that open nothing of yours. A TARGET is a host or a path
    that the report shows, or a directory above it. The window is 7d.

    \b
    Example:
      observer fix
      observer fix api.example ~/data
    """
    try:
        chosen = window.choose(length, None, None, window.last(f"{FIX_DAYS}d"))
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    applying.require_unconfined()
    agent = agent_of(options)
    # The settings are read first, so a change to them while we judge stops the write.
    plan = drafting.begin(agent)
    request = Request(config.load(), chosen)
    report = answer(request, lambda snapshot: build(snapshot, Filters(), Policies(agent)))
    if not report.status.complete and report.status.reason:
        warn_of([report.status.reason])
    if report.status.name == "unobservable":
        return errors.UNOBSERVABLE
    report.denials = [denial for denial in report.denials if denial.case.agent is agent]
    drafting.add(plan, agent, choosing.choose(report.denials, targets))
    if plan.steps:
        _apply(plan, yes)
    else:
        show(wrap(_why_nothing(report, bool(targets))))
    if not targets:
        show(_still_to_name(report))
    return errors.OK


def _apply(plan: drafting.Plan, yes: bool) -> None:
    def ask(question: str, diff: list[str]) -> None:
        show(bullets(plan.steps))
        show_diff(["", *diff])
        confirm(question, yes)

    draft = plan.draft
    was_empty = draft.is_empty
    backup = applying.apply(draft, "fix", ask)
    if was_empty:
        show([*bullets(plan.steps), *wrap(f"{draft.file.name} already has this.")])
    elif draft.changes:
        report_written(draft.file.name, backup)
    else:
        tell(["", "Done. `observer undo` takes it back."])


def _why_nothing(report: Report, named: bool) -> str:
    if named:
        return "Nothing to do: your settings already allow that."
    if not report.seen:
        return f"Nothing to fix: no denials seen {report.window.phrase}."
    seen = f"{plural(report.seen, 'denial')} seen {report.window.phrase}"
    return (
        f"Nothing to apply without a target: {seen}. `observer report` says what to do about each."
    )


def _still_to_name(report: Report) -> Iterator[str]:
    commands = [fix.command for fix in choosing.offered(report.denials) if fix.target]
    if commands:
        yield from heading("These open something of yours, so they need their target")
    yield from (f"  {printable(command)}" for command in commands[:COMMANDS_SHOWN])
    if len(commands) > COMMANDS_SHOWN:
        yield f"  and {len(commands) - COMMANDS_SHOWN:,} more: see `observer report`"
