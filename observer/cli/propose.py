"""`observer propose`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from observer import errors
from observer.agents.interface import Policies
from observer.allowlist import rejections
from observer.allowlist.advice import Advice, advise
from observer.allowlist.proposal import Item
from observer.allowlist.rows import evidence, summary, with_iso_times
from observer.allowlist.team import Evidence
from observer.cli.hosts import coverage_lines
from observer.cli.options import (
    agent_of,
    agent_option,
    answer_any,
    history_options,
    json_option,
    request_of,
    show_json,
    since_init,
    yes_option,
)
from observer.terminal import WIDTH, bullets, clip, heading, paint, plural, show, wrap

TRUST = "Use proves that a host is needed, not that it can be trusted: read the list."
TITLES = {
    "allow": "Allow",
    "review": "Review (left out unless you --accept them)",
    "never": "Never",
}


@click.command()
@history_options
@agent_option
@click.option(
    "--accept", multiple=True, metavar="HOST", help="Allow a review or rejected host. Repeatable."
)
@click.option(
    "--reject", multiple=True, metavar="HOST", help="Keep a host out until --accept. Repeatable."
)
@click.option(
    "--managed",
    is_flag=True,
    help="Make a team's managed settings, with stage 1's protections and nothing of yours.",
)
@click.option("--apply", is_flag=True, help="Write stage 2 into user settings.")
@click.option("--force", is_flag=True, help="Apply it although it is not ready.")
@click.option(
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Write stage 2 into a file for --settings or managed settings.",
)
@click.option(
    "--scope",
    type=click.Choice(["flag", "managed", "project", "local"]),
    metavar="SCOPE",
    help="What --output is for: flag (--settings), managed, project or local."
    " The default goes by its path.",
)
@yes_option
@json_option
def propose(**options: Any) -> int:
    """Propose stage 2: a strict allowlist of the hosts that your work used.

    The window is the time since `init`, or else 7d. Exits 2 when no command's hosts could be seen.

    \b
    Example:
      observer propose --accept cdn.example --apply
    """
    if options["apply"] and options["output"]:
        raise click.UsageError("give --apply or --output, not both")
    if options["scope"] and not options["output"]:
        raise click.UsageError("--scope needs --output")
    if options["managed"] and (options["apply"] or options["scope"] not in (None, "managed")):
        raise click.UsageError("--managed goes with --output FILE, not with --apply or a --scope")

    def with_choices(snapshot: Evidence) -> Advice:
        agent = agent_of(options, snapshot)
        choices = rejections.choose(agent, options["accept"], options["reject"])
        return advise(snapshot, Policies(agent), choices, options["managed"])

    advice = answer_any(request_of(options, since_init, "tally"), with_choices)
    # An agent with no managed allowlist refuses here, before anything is printed or kept.
    settings = advice.settings if options["as_json"] or options["managed"] else {}
    rejections.keep(advice.agent, advice.choices)
    if options["as_json"]:
        show_json(as_json(advice) | {"settings": settings})
    else:
        show(as_text(advice, hint=not (options["apply"] or options["output"])))
    if advice.proposal.usage.unobservable:
        return errors.UNOBSERVABLE
    if options["apply"] or options["output"]:
        from observer.cli.apply import write

        write(advice, options)
    return errors.OK


def as_json(advice: Advice) -> dict[str, Any]:
    proposal = advice.proposal
    groups = {name: map(_item, proposal.of(name)) for name in ("allow", "review", "never")}
    return (
        summary(proposal.usage)
        | groups
        | {
            "ready": not proposal.obstacles,
            "obstacles": proposal.obstacles,
            "wildcards": advice.wildcards,
            "rejected": sorted(advice.choices.rejected),
            "unused_exclusions": advice.idle_exclusions,
            "suggestions": advice.suggestions,
        }
    )


def _item(item: Item) -> dict[str, Any]:
    return {"entry": item.entry, "why": item.why} | with_iso_times(evidence(item.uses))


def as_text(advice: Advice, hint: bool) -> Iterator[str]:
    proposal, usage = advice.proposal, advice.proposal.usage
    if usage.unobservable:
        yield paint("UNOBSERVABLE: no allowlist can be proposed", "yellow", bold=True)
        yield from wrap(usage.unobservable, "Cause: ", "  ")
    else:
        verdict, colour = ("NOT READY", "yellow") if proposal.obstacles else ("READY", "green")
        yield paint(f"{verdict}: stage 2 from the work {usage.window.phrase}", colour, bold=True)
        yield from bullets(proposal.obstacles)
    yield from coverage_lines(usage)
    for group in ("allow", "review", "never"):
        if items := proposal.of(group):
            yield from heading(TITLES[group])
            yield from (line for item in items for line in _item_lines(item))
    if rejected := advice.choices.rejected:
        yield ""
        yield from wrap(", ".join(sorted(rejected)), "Rejected: ", "  ")
    if usage.unobservable:
        return
    if suggestions := advice.suggestions:
        yield from heading("Suggestions")
        yield from bullets(suggestions)
    yield from ("", TRUST)
    if hint and advice.managed:
        yield "Add `--output managed-settings.json` to write the file."
    elif hint and proposal.obstacles:
        yield "Work on, and run this again. To write it as it is, add `--apply --force`."
    elif hint:
        yield "Add `--apply`: it shows the change, and asks before it writes."


def _item_lines(item: Item) -> Iterator[str]:
    row = evidence(item.uses)
    machines = f" ({plural(row['machines'], 'machine')})" if "machines" in row else ""
    yield from wrap(f"{item.entry}{machines}: {item.why}", "  ", "    ")
    if row["command"]:
        yield paint(clip(f"    $ {row['command']}", WIDTH), dim=True)
