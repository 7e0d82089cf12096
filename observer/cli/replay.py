"""`observer replay`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from observer import errors
from observer.agents import drafts
from observer.agents.interface import Policies
from observer.agents.settings import SCOPES
from observer.allowlist.members import listing
from observer.allowlist.replay import Difference, Effect, Replay
from observer.allowlist.replay import replay as compare
from observer.allowlist.rows import summary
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
)
from observer.terminal import WIDTH, bullets, clip, heading, paint, plural, show, wrap

TITLES: dict[Effect, str] = {
    "blocked": "Would have been blocked",
    "let_through": "Would newly have been let through",
    "sandboxed": "Would have run in the sandbox, where they may fail",
    "unknown": "Unknown, since the stored text is redacted",
}
EXIT = {"ok": errors.OK, "breaks": errors.VIOLATIONS, "unobservable": errors.UNOBSERVABLE}
SHOWN = 40


@click.command()
@click.argument("settings", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--scope", type=click.Choice(SCOPES), help="Its place. The default goes by its path.")
@history_options
@agent_option
@json_option
def replay(settings: Path, scope: Any, **options: Any) -> int:
    """Show what other settings would have done to past work.

    SETTINGS takes the place of your user settings, unless its path is that of a project or managed
    file, or it has a managed-only allowlist. Exits 1 if anything would break, and 2 if that cannot
    be told.

    \b
    Example:
      observer replay stage2.json --window 30d
    """
    agent = agent_of(options)
    files = agent.files
    file = files.load(settings.absolute(), scope or files.scope_of(settings))
    if not scope and file.scope == "user" and settings.resolve() != files.user_path().resolve():
        # Only a managed file can keep the other scopes' hosts out, whatever its name.
        managed = files.load(file.path, "managed")
        file = managed if not file.faults and agent.policy_of(managed).managed_only else file
    try:
        drafts.require_valid(file)
    except errors.Refusal as refusal:
        raise errors.Refusal(str(refusal), errors.USAGE) from None
    result = answer_any(
        request_of(options, since_init),
        lambda snapshot: compare(snapshot, Policies(agent), file),
    )
    if options["as_json"]:
        show_json(_as_json(result))
    else:
        show(_as_text(result))
    return EXIT[result.status]


def _rows(result: Replay, effect: Effect) -> Iterator[dict[str, Any]]:
    for found, count in result.of(effect):
        row = {"target": found.target, "command": found.command, "why": found.why, "count": count}
        yield row | ({"machines": sorted({*result.machines[found]})} if result.machines else {})


def _as_json(result: Replay) -> dict[str, Any]:
    effects = {effect: _rows(result, effect) for effect in TITLES}
    entries = {"unused": result.unused, "use_unknown": result.unknown, "removed": result.removed}
    verdict: dict[str, Any] = {"status": result.status, "reason": result.doubt}
    verdict |= {"broken_machines": [machine.name for machine in result.broken]}
    return summary(result.usage) | verdict | effects | entries


def _as_text(result: Replay) -> Iterator[str]:
    when = result.usage.window.phrase
    blocked, broken = result.of("blocked"), result.broken
    if broken:
        count = plural(len(broken), "machine")
        yield paint(f"BREAKS: work on {count} {when} would have been blocked", "red", bold=True)
        yield from bullets(machine.label for machine in broken[:SHOWN])
        yield from _rest(len(broken))
    elif blocked:
        count = plural(len({found.command for found, _ in blocked}), "command")
        yield paint(f"BREAKS: {count} {when} would have been blocked", "red", bold=True)
    elif result.doubt:
        yield paint("UNOBSERVABLE: cannot say whether anything would break", "yellow", bold=True)
    else:
        yield paint(f"OK: nothing seen {when} would have been blocked", "green", bold=True)
    if result.doubt:
        yield from wrap(result.doubt, "Incomplete: " if blocked else "Cause: ", "  ")
    yield from coverage_lines(result.usage)
    for effect, title in TITLES.items():
        if differences := result.of(effect):
            yield from heading(title)
        for found, times in differences[:SHOWN]:
            yield from _difference_lines(found, times, result)
        yield from _rest(len(differences))
    for title, entries in (
        ("Entries that were never used", result.unused),
        ("Entries whose use is unknown: it takes captured verdicts of three days", result.unknown),
    ):
        if entries:
            yield from heading(title)
            yield from bullets(entries)


def _difference_lines(found: Difference, times: int, result: Replay) -> Iterator[str]:
    target = f"{found.target}: " if found.target else ""
    yield from wrap(f"{target}{found.why}", f"{times:>6} ")
    if names := set(result.machines.get(found, ())):
        yield from wrap(f"on {listing([m for m in result.team if m.name in names])}", "       ")
    if found.command or not names:
        yield clip(f"       $ {found.command or '(command unknown)'}", WIDTH)


def _rest(count: int) -> Iterator[str]:
    if count > SHOWN:
        yield f"  and {count - SHOWN:,} more: see --json"
