"""Options that several commands share, and what they come to."""

import gc
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

import click
import msgspec
from msgspec import structs

from observer import config, window
from observer.agents import registry
from observer.agents.interface import Agent
from observer.cli.progress import Spinner
from observer.events.reading import Filters
from observer.ingest import milestones, sources
from observer.ingest.request import ANYWHERE, Request, Scope
from observer.ingest.snapshot import Snapshot, take
from observer.store.snapshots import Need
from observer.terminal import discard, show, warn
from observer.window import Window

if TYPE_CHECKING:
    from observer.bundles.pool import Pool

Function = TypeVar("Function", bound=Callable[..., Any])
Answer = TypeVar("Answer")
Options = dict[str, Any]
encode = json.JSONEncoder(separators=(",", ":")).encode


def _together(*decorators: Callable[[Any], Any]) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _regex(_: click.Context, __: click.Parameter, value: str) -> str:
    try:
        re.compile(value)
    except (re.error, RecursionError, OverflowError) as error:
        raise click.BadParameter(f"not a regular expression: {error}") from error
    return value


agent_option = click.option(
    "--agent",
    type=click.Choice(list(registry.PACKAGES)),
    help="Whose sandbox. The default is the first of these that is in use.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
history_options = _together(
    click.option("--window", "length", metavar="DURATION", help="How far back: 15m, 2h, 7d."),
    click.option("--since", metavar="TIME", help="Start: ISO 8601, or a duration back from now."),
    click.option("--until", metavar="TIME", help="End, in the same forms."),
    click.option("--session", metavar="ID", help="Only this session; the id's start is enough."),
    click.option("--project", metavar="DIR", help="Only this project: a path, or its name."),
    click.option(
        "--from",
        "files",
        multiple=True,
        metavar="PATH",
        type=click.Path(exists=True, readable=False, allow_dash=True),
        help="Read saved logs, bundles or a directory of bundles instead (- is stdin). Repeatable.",
    ),
)
source_option = click.option(
    "--source",
    "sources",
    multiple=True,
    type=click.Choice(config.SOURCE_NAMES),
    help="Read exactly these sources. Repeatable.",
)
event_options = _together(
    history_options,
    click.option(
        "--process", default="", metavar="REGEX", callback=_regex, help="Only these programs."
    ),
    source_option,
    click.option("--all", "everything", is_flag=True, help="Include background rows and noise."),
    json_option,
)


def request_of(
    options: Options, default: Callable[[Agent], Window] | None = None, need: Need = "everything"
) -> Request:
    """A command with no --source asks only what the agents' own files can tell."""
    settings = config.load()
    if options["files"]:
        usual, agents = window.EVERYTHING, list(registry.PACKAGES)
    else:
        usual = default(agent_of(options)) if default else window.last("15m")
        agents = sources.agents_in_use(settings)
    try:
        chosen = window.choose(options["length"], options["since"], options["until"], usual)
    except ValueError as error:
        raise click.UsageError(str(error)) from error
    if options.get("agent"):
        agents = list(dict.fromkeys([options["agent"], *agents]))
    names = options.get("sources", agents)
    request = Request(settings, chosen, names, options["files"], _scope_of(options), need=need)
    return _with_bundles(request, options) if request.files else request


def _with_bundles(request: Request, options: Options) -> Request:
    from observer.bundles import finding

    if not finding.has_bundles(request.files):
        return request
    if request.scope != ANYWHERE or options.get("sources"):
        raise click.UsageError("bundles cannot be narrowed by --session, --project or --source")
    finding.refuse_logs(request.files, list(sources.available(request.config).values()))
    return structs.replace(request, has_bundles=True)


def agent_of(options: Options, snapshot: "Snapshot | Pool | None" = None) -> Agent:
    """The one that --agent names, or else the first that the evidence or the machine has."""
    if name := options.get("agent"):
        return registry.get(name)
    names = (
        snapshot.agents if isinstance(snapshot, Snapshot) else snapshot and snapshot.shared_agents
    )
    names = names or sources.agents_in_use(config.load())
    return registry.get(min(names, key=list(registry.PACKAGES).index))


def agents_request(
    agent: Agent, chosen: Window, scope: Scope = ANYWHERE, need: Need = "everything"
) -> Request:
    """For what only one agent's own files can tell."""
    return Request(config.load(), chosen, [agent.name], scope=scope, need=need)


def since_init(agent: Agent) -> Window:
    """The window that `init` opened, or else a week."""
    opened = milestones.when("init", agent.source().origin)
    if opened is None or opened > time.time():
        return window.last("7d")
    kept = config.load().retention_days * window.DAY
    return window.between(max(opened, time.time() - kept), None)


def _scope_of(options: Options) -> Scope:
    project = options["project"]
    if project and (project.startswith((".", "~")) or "/" in project):
        project = os.path.abspath(os.path.expanduser(project))
    return Scope(options["session"], project)


def filters_of(options: Options) -> Filters:
    return Filters(options["process"], options["everything"], options.get("verdict", "denied"))


def is_supported(request: Request) -> bool:
    """Saved evidence, and sources that are asked for by name, are tried on any system."""
    return bool(request.files or request.sources) or sys.platform in ("darwin", "linux")


def answer(request: Request, question: Callable[[Snapshot], Answer]) -> Answer:
    if request.has_bundles:
        raise click.UsageError("only report, hosts, propose and replay read bundles")
    with Spinner() as spinner:
        snapshot = take(request, spinner.advance)
    with snapshot:
        return question(snapshot)


def answer_any(request: Request, question: Callable[["Snapshot | Pool"], Answer]) -> Answer:
    """For a question that bundles can answer too."""
    if not request.has_bundles:
        return answer(request, question)
    from observer.bundles.pool import Pool

    # Merging makes very many objects, and no cycles.
    gc.disable()
    with Pool(request) as pool:
        _warn_left_out(pool.strays, "are no bundles")
        _warn_left_out(pool.untimely, "tell nothing of the window")
        return question(pool)


def _warn_left_out(files: list[str], why: str) -> None:
    if files:
        more = f" and {len(files) - 3:,} more" if len(files) > 3 else ""
        warn(f"left out, as they {why}: {', '.join(files[:3])}{more}")


def warn_of(shortcomings: list[str]) -> None:
    for shortcoming in shortcomings[:5]:
        warn(f"UNOBSERVABLE: {shortcoming}")


def show_json(value: object) -> None:
    try:
        sys.stdout.writelines(_json_pieces(value))
    except BrokenPipeError:
        discard(sys.stdout)
    show([""])


def _encode_rows(rows: list[object]) -> str:
    """msgspec is several times as fast, and escapes nothing above the control characters."""
    with suppress(ValueError, TypeError):
        text = msgspec.json.encode(rows).decode()
        if text.isascii() and "\x7f" not in text:
            return text
    return encode(rows)


def _json_pieces(value: object) -> Iterator[str]:
    """An iterator among an object's values is a list that is too long to hold."""
    if isinstance(value, Iterator):
        yield "["
        for number, some in enumerate(iter(lambda: list(islice(value, 500)), [])):
            yield "," * bool(number) + _encode_rows(some)[1:-1]
        yield "]"
    elif isinstance(value, dict) and any(isinstance(part, Iterator) for part in value.values()):
        for number, (key, part) in enumerate(value.items()):
            yield f"{',' if number else '{'}{encode(key)}:"
            yield from _json_pieces(part)
        yield "}"
    else:
        yield encode(value)
