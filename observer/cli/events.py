"""`observer events`."""

import json
import time
from collections.abc import Callable
from typing import Any

import click
from msgspec import structs

from observer import errors
from observer.cli.options import (
    answer,
    event_options,
    filters_of,
    is_supported,
    request_of,
    warn_of,
)
from observer.events import reading
from observer.events.event import Event
from observer.events.reading import Filters
from observer.look import Look, Request
from observer.terminal import clip, printable, show
from observer.window import local


@click.command()
@event_options
@click.option(
    "--verdict",
    type=click.Choice(["denied", "allowed", "all"]),
    default="denied",
    help="Which events to list. The default is denied.",
)
@click.option("--follow", "-f", is_flag=True, help="Go on listing new events as they come.")
def events(**options: Any) -> int:
    """List events, one a line, oldest first.

    Exits 2 when a source is blind, or when it has a gap and there is nothing to list.

    \b
    Example:
      observer events --window 1d --json
    """
    request, filters = request_of(options), filters_of(options)
    if not is_supported(request):
        raise errors.Refusal("there is no sandbox to observe on this system", errors.SKIPPED)
    render = _as_json if options["as_json"] else _as_text
    if options["follow"]:
        return _follow(request, filters, render)
    found, blind, shortcomings = answer(
        request, lambda look: (list(reading.events(look, filters)), look.blind, look.shortcomings)
    )
    found.sort(key=lambda event: event.time or 0)
    show(map(render, found))
    warn_of(shortcomings)
    return errors.UNOBSERVABLE if blind or (shortcomings and not found) else errors.OK


def _follow(request: Request, filters: Filters, render: Callable[[Event], str]) -> int:
    from observer.events.following import INTERVAL, Follower
    from observer.events.pacing import Pacer

    if request.files or request.window.until:
        raise click.UsageError("--follow goes with neither --from nor --until")
    follower, warned = Follower(filters), set[str]()
    pacer = Pacer(structs.replace(request, rely_on_daemon=True))

    def poll(look: Look) -> tuple[list[Event], list[str]]:
        pacer.complete(look)
        return follower.poll(look), look.shortcomings

    while True:
        found, shortcomings = answer(pacer.next_request(), poll)
        warn_of([shortcoming for shortcoming in shortcomings if shortcoming not in warned])
        warned = set(shortcomings)
        if not show(map(render, found)):
            return errors.OK
        time.sleep(INTERVAL)


def _as_json(event: Event) -> str:
    return json.dumps(event.as_json(), separators=(",", ":"))


def _as_text(event: Event) -> str:
    words = [
        f"{local(event.time):<19} {event.verdict} {event.kind}",
        event.target or f"({event.operation})",
        f"x{event.count}" if event.count > 1 else "",
        f"by {clip(event.process, 32)}" if event.process else "",
        "(inferred)" if event.evidence == "inferred" else "",
    ]
    return printable(" ".join(filter(None, words)))
