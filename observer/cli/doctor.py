"""`observer doctor`."""

import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from observer import config, errors, locations, window
from observer.cli.consent import confirm
from observer.cli.options import Options, answer, json_option, show_json, yes_option
from observer.doctor import examination
from observer.doctor.examination import Finding
from observer.doctor.registry import SEVERITIES, Context
from observer.look import Look, Request
from observer.policy import files
from observer.policy.keys import SCOPES
from observer.terminal import bullets, heading, json_lines, paint, plural, printable, show, wrap

COLOURS = {"error": "red", "warning": "yellow", "info": None}
STAGES = {
    1: "stage 1: unlisted hosts are up to the permission mode",
    2: "stage 2: strict allowlist",
}
Result = tuple[dict[str, Any], list[Finding]]


@click.command()
@click.option(
    "--settings", type=click.Path(path_type=Path, readable=False), help="Read only this file."
)
@click.option(
    "--scope", type=click.Choice(SCOPES), help="That file's scope, or the one to report on."
)
@click.option(
    "--platform", type=click.Choice(["linux", "macos"]), help="The default is this system."
)
@click.option(
    "--client-version", metavar="X.Y.Z", help="The default is that of your latest session."
)
@click.option(
    "--window",
    "length",
    metavar="DURATION",
    default="30d",
    help="How much history to check against.",
)
@click.option("--run-hooks", is_flag=True, help="Run each hook once, after asking.")
@yes_option
@json_option
def doctor(**options: Any) -> int:
    """Check that the settings do what they seem to. It changes none of them.

    Exits 1 on an error or a warning, and 2 when a settings file cannot be read.

    \b
    Example:
      observer doctor --settings .claude/settings.json --scope project
    """
    if options["settings"]:
        posture, found = _examine(options, None)
    else:
        try:
            recent = window.last(options["length"])
        except ValueError as error:
            raise click.UsageError(str(error)) from error
        settings = config.load()
        posture, found = answer(
            Request(settings, recent, ("claude",)), lambda look: _examine(options, look)
        )
        posture["sources"] = answer(
            Request(settings, window.last("15m"), rely_on_daemon=True), examination.sight
        )
    if options["as_json"]:
        show_json({"posture": posture, "findings": [finding.as_json() for finding in found]})
    else:
        show(_as_text(posture, found))
    if any(finding.rule == "unreadable-file" for finding in found):
        return errors.UNOBSERVABLE
    return errors.FAILED if any(finding.severity != "info" for finding in found) else errors.OK


def _examine(options: Options, look: Look | None) -> Result:
    project, scope = Path.cwd(), options["scope"]
    if path := options["settings"]:
        read = [files.load(path.absolute(), scope or files.scope_of(path))]
        if not read[0].exists:
            read[0].unreadable = "No such file or directory"
    else:
        read = files.discover(project)
    version = options["client_version"] or (examination.client_version(look) if look else None)
    context = Context(
        read, project, options["platform"] or examination.this_platform(), version, look
    )
    if options["run_hooks"]:
        _rehearse(context, options["yes"])
    wanted = {str(file.path) for file in read if file.scope == scope}
    found = [
        finding for finding in examination.findings(context) if not scope or finding.file in wanted
    ]
    return examination.posture(context), found


def _rehearse(context: Context, yes: bool) -> None:
    from observer.doctor import rehearsal

    if hooks := rehearsal.runnable(context):
        lines = (f"  {entry.file.name}, {hook.event}: {hook.command}" for hook, entry in hooks)
        show(["These would run with no sandbox:", *map(printable, lines)], sys.stderr)
        confirm(f"Run {plural(len(hooks), 'hook')}?", yes)
        context.hook_failures = list(rehearsal.rehearse(context))


def _as_text(posture: dict[str, Any], found: list[Finding]) -> Iterator[str]:
    stage = f" ({STAGES[posture['stage']]})" if posture["stage"] else ""
    yield paint(f"Sandbox: {posture['sandbox']}{stage}", "green" if stage else "red", bold=True)
    counts = Counter(finding.severity for finding in found)
    yield f"Findings: {', '.join(f'{counts[severity]} {severity}' for severity in SEVERITIES)}"
    for cause in posture["unseen_history"][:1]:
        yield from wrap(cause, "UNOBSERVABLE, so findings from history may be missing: ", "  ")
    if posture["sandbox"] == "not configured":
        yield "`observer init` shows how to turn it on."
    for finding in found:
        yield from _finding(finding)
    yield from _posture(posture)


def _finding(finding: Finding) -> Iterator[str]:
    yield ""
    yield paint(f"{finding.severity}: {finding.rule}", COLOURS[finding.severity], bold=True)
    if finding.file:
        line = f":{finding.line}" if finding.line else ""
        yield from wrap(f"{locations.abbreviate(finding.file)}{line} {finding.key or ''}", "  ")
    yield from wrap(finding.message, "  ")
    yield from wrap(finding.advice, "  Fix: ", "  ")
    if finding.setting:
        yield from (paint(line, "cyan") for line in json_lines(finding.setting, "  "))


def _posture(posture: dict[str, Any]) -> Iterator[str]:
    yield from heading("In force")
    if not posture["files"]:
        yield "  no settings file"
    for file in posture["files"]:
        dropped = "" if file["loaded"] else ", NOT LOADED"
        yield from wrap(f"{locations.abbreviate(file['file'])} ({file['scope']}{dropped})", "  ")
        for name, entries in posture["lists"].items():
            if own := [_entry(entry) for entry in entries if entry["file"] == file["file"]]:
                yield from wrap(", ".join(own), f"    {name}: ", "      ")
    yield from heading("This machine")
    yield printable(f"  client: {posture['client'] or 'version unknown, so taken as current'}")
    for name, path in posture["helpers"].items():
        yield from wrap(path or "MISSING", f"  {name}: ", "    ")
    for source in posture["sources"]:
        state = (
            source["state"]
            if source["state"] != "unobservable"
            else f"UNOBSERVABLE: {source['reason']}"
        )
        yield from wrap(state, f"  source {source['name']}: ", "    ")
    yield from heading("Limits")
    yield from bullets(posture["limits"])


def _entry(entry: dict[str, str]) -> str:
    return entry["entry"] + (
        " (by a permission rule)" if entry["key"].startswith("permissions") else ""
    )
