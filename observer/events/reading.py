"""Read the events of a window from the store, merged and filtered."""

import re
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

from collectors.records import Span
from observer.events.client import ClientEvents
from observer.events.event import Event
from observer.events.kernel import Attributor, Condition, kernel_rows
from observer.events.knowledge import is_self_test, noise_test, tool_test
from observer.events.timeline import LONGEST_SILENCE, Timeline
from observer.look import Look
from observer.store import queries
from observer.store.queries import ANYWHERE, Scope


class Filters(Struct, frozen=True):
    process: str = ""
    scope: Scope = ANYWHERE
    everything: bool = False
    verdict: str = "denied"


def merged(
    look: Look, span: Span, verdict: str = "denied", kernel: Condition = ("1", ())
) -> Iterator[Event]:
    """Every event in the span, in no fixed order. `verdict` may be `all`."""
    store, sources = look.store, look.source_names
    # A twin can lie just outside the span.
    wider = Span(span.start - LONGEST_SILENCE, span.end + LONGEST_SILENCE)
    timeline = Timeline(store, wider, sources)
    wanted = "verdict = 'denied'" if verdict == "denied" else "1"
    sightings = queries.sightings(store, "claude", wider, wanted) if "claude" in sources else ()
    client = ClientEvents(sightings, timeline)
    attributor = Attributor(timeline, client, tool_test(look.request.config))
    if verdict != "allowed":
        for sighting, seen_by in kernel_rows(store, sources, span, kernel):
            yield attributor.event(sighting, seen_by)
    for event in client.events:
        inside = event.time is None or span.start <= event.time <= span.end
        if inside and event.key not in attributor.absorbed and verdict in ("all", event.verdict):
            yield event


def select(
    look: Look, events: Iterator[Event], filters: Filters, left_out: Counter[str]
) -> Iterator[Event]:
    """Apply the filters, and count what only the defaults leave out."""
    is_noise = noise_test(look.request.config)
    process = re.compile(filters.process).search if filters.process else None
    scope = filters.scope if filters.scope != ANYWHERE else None
    for event in events:
        if process and not process(event.process or ""):
            continue
        if (scope and not scope.includes(event.session, event.project)) or is_self_test(event):
            continue
        if filters.everything:
            yield event
        elif event.attribution == "background":
            left_out["background"] += event.count
        elif is_noise(event):
            left_out["noise"] += event.count
        else:
            yield event


def events(look: Look, filters: Filters, left_out: Counter[str] | None = None) -> Iterator[Event]:
    found = merged(look, look.request.window.span, filters.verdict)
    return select(look, found, filters, Counter() if left_out is None else left_out)
