"""`observer events`."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

import click
import msgspec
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
from observer.events.following import INTERVAL, Follower
from observer.events.reading import Filters
from observer.ingest import sources
from observer.ingest.pacing import Pacer
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot
from observer.store.scratch import in_order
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
    has_several = len(sources.agents_in_use(request.config)) > 1
    render = _as_json if options["as_json"] else partial(_as_text, with_agent=has_several)
    if options["follow"]:
        return _follow(request, filters, render)

    def list_all(snapshot: Snapshot) -> int:
        found = reading.events(snapshot, filters)
        first = next(found, None)
        show(_in_order(chain([first], found) if first else (), render))
        warn_of(snapshot.shortcomings)
        is_blind = snapshot.blind or (snapshot.shortcomings and not first)
        return errors.UNOBSERVABLE if is_blind else errors.OK

    return answer(request, list_all)


def _in_order(found: Iterable[Event], render: Callable[[Event], str]) -> Iterator[str]:
    return in_order((event.time or 0, render(event)) for event in found)


def _follow(request: Request, filters: Filters, render: Callable[[Event], str]) -> int:
    if request.files or request.window.until:
        raise click.UsageError("--follow goes with neither --from nor --until")
    follower, pacer, warned = Follower(filters), Pacer(), set[str]()
    while True:
        request = structs.replace(request, rely_on_daemon=True, after=follower.after)
        with pacer.take(request) as snapshot:
            found = follower.poll(snapshot)
            warn_of([cause for cause in snapshot.shortcomings if cause not in warned])
            warned = set(snapshot.shortcomings)
            if not show(_in_order(found, render)):
                return errors.OK
        time.sleep(INTERVAL)


def _as_json(event: Event) -> str:
    fields = event.as_json()
    text = msgspec.json.encode(fields).decode()
    # The slower encoder also escapes what a terminal could act on.
    is_plain = text.isascii() and text.isprintable()
    return text if is_plain else json.dumps(fields, separators=(",", ":"))


def _as_text(event: Event, with_agent: bool) -> str:
    words = [
        f"{local(event.time):<19} {event.verdict} {event.kind}",
        event.target or f"({event.operation})",
        f"x{event.count}" if event.count > 1 else "",
        f"by {clip(event.process, 32)}" if event.process else "",
        "(inferred)" if event.evidence == "inferred" else "",
        f"[{event.agent}]" if with_agent and event.agent else "",
    ]
    return printable(" ".join(filter(None, words)))
