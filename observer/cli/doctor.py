"""`observer doctor`."""

import sys
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click

from observer import config, errors, locations, window
from observer.agents import registry
from observer.agents.interface import Agent
from observer.agents.lint import SEVERITIES, Linter, Problem, Subject
from observer.agents.settings import SCOPES, this_platform
from observer.cli.consent import confirm
from observer.cli.options import (
    agent_of,
    agent_option,
    agents_request,
    answer,
    json_option,
    show_json,
    yes_option,
)
from observer.doctor import examination
from observer.doctor.merging import Finding
from observer.ingest import sources
from observer.ingest.request import Request
from observer.report.as_json import source_json
from observer.terminal import bullets, heading, json_lines, paint, plural, printable, show, wrap

COLOURS = {"error": "red", "warning": "yellow", "info": None}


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
@agent_option
@yes_option
@json_option
def doctor(**options: Any) -> int:
    """Check that the settings do what they seem to. It changes none of them.

    Exits 1 on an error or a warning, and 2 when a settings file cannot be read.

    \b
    Example:
      observer doctor --settings .claude/settings.json --scope project
    """
    try:
        recent = window.last(options["length"])
    except ValueError as error:
        raise click.UsageError(f"--window: {error}") from error
    agent, scope = _agent(options), options["scope"]
    files = examination.read(agent, options["settings"], scope)
    platform = options["platform"] or this_platform()
    subject = Subject(files, Path.cwd(), platform, options["client_version"])
    # The prompt and the hooks can take long, so they come before the store is opened.
    if options["run_hooks"]:
        subject.hook_failures.extend(
            _rehearse(registry.linter(agent.name), subject, options["yes"])
        )
    examine = partial(examination.examine, agent, subject, scope)
    if options["settings"]:
        posture, found = examine(None)
    else:
        settings = config.load()
        posture, found = answer(agents_request(agent, recent), examine)
        request = Request(settings, window.last("15m"), rely_on_daemon=True)
        posture["sources"] = answer(request, lambda now: list(map(source_json, now.statuses)))
        others = (name for name in sources.agents_in_use(settings) if name != agent.name)
        posture["unchecked_agents"] = list(others)
    if options["as_json"]:
        show_json({"posture": posture, "findings": [finding.as_json() for finding in found]})
    else:
        show(_as_text(posture, found))
    if posture["sandbox"] == "unknown":
        return errors.UNOBSERVABLE
    return errors.FAILED if any(finding.severity != "info" for finding in found) else errors.OK


def _agent(options: dict[str, Any]) -> Agent:
    """The kind of a file tells whose it is."""
    if options["settings"] and not options["agent"]:
        for agent in registry.every():
            if options["settings"].suffix in agent.files.SUFFIXES:
                return agent
    return agent_of(options)


def _rehearse(linter: Linter, subject: Subject, yes: bool) -> Iterator[Problem]:
    if hooks := linter.hooks(subject):
        lines = (printable(f"  {hook}") for hook in hooks)
        show(["These would run with no sandbox:", *lines], sys.stderr)
        confirm(f"Run {plural(len(hooks), 'hook')}?", yes)
    return linter.rehearse(subject)


def _as_text(posture: dict[str, Any], found: list[Finding]) -> Iterator[str]:
    stage = f" ({posture['network']})" if posture["network"] else ""
    is_plain = posture["agent"] == registry.DEFAULT and not posture["unchecked_agents"]
    title = "Sandbox" if is_plain else f"{registry.get(posture['agent']).words.title}'s sandbox"
    yield paint(f"{title}: {posture['sandbox']}{stage}", "green" if stage else "red", bold=True)
    if posture["why"]:
        yield from wrap(f"{posture['why']}.", "  Why: ", "  ")
    counts = Counter(finding.severity for finding in found)
    yield f"Findings: {', '.join(f'{counts[severity]} {severity}' for severity in SEVERITIES)}"
    for name in posture["unchecked_agents"]:
        note = f"{registry.get(name).words.title} was NOT checked: `observer doctor --agent {name}`"
        yield paint(note, "yellow")
    for cause in posture["unseen_history"][:1]:
        yield from wrap(cause, "UNOBSERVABLE, so findings from history may be missing: ", "  ")
    if posture["sandbox"] == "not configured":
        yield "`observer init` shows how to turn it on."
    for finding in found:
        yield from _finding(finding)
    yield from _posture(posture)


def _finding(finding: Finding) -> Iterator[str]:
    yield ""
    count = f" ({len(finding.entries)} entries)" if finding.entries[1:] else ""
    title = f"{finding.severity}: {finding.rule}{count}"
    yield paint(title, COLOURS[finding.severity], bold=True)
    if finding.file:
        line = f":{finding.line}" if finding.line else ""
        yield from wrap(f"{locations.abbreviate(finding.file)}{line} {finding.key or ''}", "  ")
    yield from wrap(finding.message, "  ")
    yield from wrap(finding.advice, "  Fix: ", "  ")
    if finding.setting:
        yield from (paint(line, "cyan") for line in json_lines(finding.setting, "  "))


def _posture(posture: dict[str, Any]) -> Iterator[str]:
    linter = registry.linter(posture["agent"])
    yield from heading("In force")
    if not posture["files"]:
        yield "  no settings file"
    for file in posture["files"]:
        dropped = "" if file["loaded"] else ", NOT LOADED"
        yield from wrap(f"{locations.abbreviate(file['file'])} ({file['scope']}{dropped})", "  ")
        for name, entries in posture["lists"].items():
            yield from _list(linter, name, [e for e in entries if e["file"] == file["file"]])
    yield from heading("This machine")
    yield printable(f"  client: {posture['client'] or 'version unknown, so taken as current'}")
    for name, path in posture["helpers"].items():
        yield from wrap(path or "MISSING", f"  {name}: ", "    ")
    for source in posture["sources"]:
        state = source["state"]
        if state == "unobservable":
            state = f"UNOBSERVABLE: {source['reason']}"
        yield from wrap(state, f"  source {source['name']}: ", "    ")
    yield from heading("Limits")
    yield from bullets(posture["limits"])


def _list(linter: Linter, name: str, entries: list[dict[str, str]]) -> Iterator[str]:
    labelled: dict[str, list[str]] = {}
    for entry in entries:
        labelled.setdefault(linter.label(name, entry["key"]), []).append(entry["entry"])
    for label, own in sorted(labelled.items()):
        yield from wrap(", ".join(own), f"    {label}: ", "      ")
