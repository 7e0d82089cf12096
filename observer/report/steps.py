"""Choose the one command to run next. It has to work as it is pasted."""

import shlex
import sys
from collections.abc import Iterator

from msgspec import Struct, structs

from observer.agents import registry
from observer.ingest.request import Request
from observer.report.blocks import FOR_MANY, Block, Command
from observer.report.build import Report
from observer.report.labels import Labels
from observer.window import DAY, UNITS, Window, between, duration, local

BEFORE_ALARM = 3600
TRACE = (
    "To see what was refused, have the agent run it again as"
    " `observer trace -- COMMAND 2>&1 | tail -n 60`."
)
UNIFIED_LOG = "The unified log has what was refused. Read it in your own terminal:"


class Step(Struct, frozen=True):
    """With a `block`, it is the remedy of that."""

    text: str
    command: Command = []
    block: Block | None = None
    setting: str | None = None


def next_step(report: Report, request: Request, blocks: list[Block], labels: Labels) -> Step | None:
    """The first that applies and can be typed."""
    steps = _candidates(report, request, blocks, labels)
    return next((s for s in steps if all(word.isprintable() for word in s.command)), None)


def settling(request: Request) -> Step:
    """How to learn what a suspect was refused."""
    if sys.platform != "darwin" or request.files:
        return Step(TRACE)
    options = ["--all", "--source", "unified-log", *_window_options(request.window)]
    return Step(UNIFIED_LOG, ["observer", "report", *options])


def asking(request: Request, *words: str) -> Command:
    """A command about the same evidence, or none if that could not read it."""
    if "-" in request.files or (request.has_bundles and words[0] == "events"):
        return []
    options = _window_options(request.window)
    for name, value in (("--session", request.scope.session), ("--project", request.scope.project)):
        if value and name not in words:
            options += [name, value]
    for name in request.sources if words[0] == "events" else ():
        options += ["--source", name]
    for name in request.files:
        options += ["--from", name]
    return [*map(shlex.quote, ("observer", *words, *options))]


def proposing(request: Request, agent: str, *words: str) -> Command:
    managed = ["--managed"] if request.has_bundles else []
    return asking(request, "propose", *managed, *_naming(agent), *words)


def _naming(agent: str) -> list[str]:
    return [] if agent == registry.DEFAULT else ["--agent", agent]


def _window_options(window: Window) -> list[str]:
    """A short window would have moved on by the time that the command is run."""
    if window.label[-1] in UNITS and duration(window.label) >= DAY:
        return ["--window", window.label]
    since = ["--since", local(window.start, "%FT%H:%M")] if window.start else []
    return since + (["--until", local(window.until + 1, "%FT%T")] if window.until else [])


def _candidates(
    report: Report, request: Request, blocks: list[Block], labels: Labels
) -> Iterator[Step]:
    is_local, status = not request.files, report.status
    if report.confined and status.name == "unobservable":
        again = ["observer", *map(shlex.quote, sys.argv[1:])]
        yield Step("Run this in a terminal, outside the sandbox:", again)
    yield from _about_alarms(request, blocks)
    if is_local:
        yield from _fixes(report, blocks, labels)
        yield from _getting_started(report)
    if report.suspects.total:
        yield settling(request)
    if is_local and any(source.blind for source in report.sources) and not status.complete:
        yield Step("Mend what could not be seen, then check it with:", ["observer", "status"])
    yield from _going_on(report, request)


def _about_alarms(request: Request, blocks: list[Block]) -> Iterator[Step]:
    if not (blocks and blocks[0].first.remedy.alarm):
        return
    group, window = blocks[0].first.group, request.window
    session = group.sample.session
    if group.first:
        start = max(window.start, group.first - BEFORE_ALARM)
        request = structs.replace(request, window=between(start, window.until))
    only = ("--session", session[:8]) if session else ()
    is_one = sum(len(block.denials) for block in blocks if block.first.remedy.alarm) == 1
    alarms, whose = ("alarm", "its") if is_one else ("alarms", "the first one's")
    if command := asking(request, "events", "--verdict", "all", *only):
        who = f"{whose} session" if session else "commands"
        yield Step(f"Read the {alarms} above, then see what else {who} reached:", command)


def _fixes(report: Report, blocks: list[Block], labels: Labels) -> Iterator[Step]:
    """Before any grant comes what opens nothing."""
    for denial in (block.first for block in blocks):
        if denial.group.sample.cause in ("start-failure", "start-path"):
            doctor = ["observer", "doctor", *_naming(denial.case.agent.name)]
            yield Step("Find out why the sandbox failed to start:", doctor)
    whole = [block for block in blocks if len(block.commands) == 1]
    lead = "Do this outside the sandbox. " if report.confined else ""
    for block in sorted(whole, key=lambda block: block.topic != "set-up"):
        text = block.text
        if block.topic == "set-up":
            # Its own sentence is about one tool's cache, and the command names no target.
            text = f"{FOR_MANY['set-up']}. That mends {labels.line(block.denials).target}:"
        yield Step(lead + text, block.commands[0], block)


def _getting_started(report: Report) -> Iterator[Step]:
    for name, counts in report.agents.items():
        if counts["unsandboxed"] and not counts["sandboxed"]:
            yield _turning_on(name)
    agents = [source for source in report.sources if source.is_agent and source.state != "absent"]
    if agents and all(agent.blind and agent.blind.cause == "missing" for agent in agents):
        yield Step("No history was found here. To see an example:", ["observer", "demo"])
    if agents and report.status.name == "ok" and not any(report.commands.values()):
        start, end = report.window.elapsed
        if end - start < 7 * DAY:
            longer = ["observer", "report", "--window", "7d"]
            yield Step("No command ran in this window. Try a longer one:", longer)
        yield Step("No command ran in this window. To see an example:", ["observer", "demo"])


def _turning_on(agent: str) -> Step:
    if registry.get(agent).policy_in(None).enabled:
        text = "Your settings have the sandbox on. To see why commands ran outside it:"
        return Step(text, ["observer", "doctor", *_naming(agent)])
    text = "Turn the sandbox on. This shows the change, and asks before it writes:"
    return Step(text, ["observer", "init", *_naming(agent), "--apply"])


def _going_on(report: Report, request: Request) -> Iterator[Step]:
    text, command = "List the denials one by one:", asking(request, "events") if report.seen else []
    if report.commands["sandboxed"]:
        text = "See the allowlist that the work so far needs:"
        agent = next(n for n in registry.PACKAGES if report.agents.get(n, {}).get("sandboxed"))
        # This machine's allowlist is from all of its work, not from the report's window.
        command = ["observer", "propose", *_naming(agent)]
        if request.files:
            command = proposing(request, agent)
    if command:
        yield Step(text, command)
