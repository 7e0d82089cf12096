"""Read the events of a snapshot, merged and filtered, holding only those around one moment."""

import heapq
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from collectors.records import Sighting, Span
from observer.agents import registry
from observer.events.client import ClientEvents
from observer.events.denials import DenialIndex
from observer.events.event import Event
from observer.events.kernel import Attributor, once_each
from observer.events.knowledge import SELF_TEST_WORD, is_self_test, noise_test, tool_test
from observer.events.timeline import Timeline
from observer.ingest.request import ANYWHERE
from observer.ingest.snapshot import Snapshot
from observer.store.background import Background
from observer.store.records import LONGEST_SILENCE, Records

Verdicts = Literal["denied", "allowed", "all"]
# A row of some stream: its time, how to make an event of it, and the row itself.
Step = tuple[float, Callable[..., Event | None], tuple[object, ...]]
# A transcript's row waits this long for the kernel's and the proxy's records of the same denial.
WAIT_FOR_TWINS = 60


class Filters(Struct, frozen=True):
    process: str = ""
    everything: bool = False
    verdict: Verdicts = "denied"


def merged(
    snapshot: Snapshot,
    verdict: Verdicts = "denied",
    through: int | None = None,
    background: Background | None = None,
) -> Iterator[Event]:
    """Every event, in no fixed order. Kernel rows with an id past `through` are left for later.

    Of the `background`, only the counts and the programs are kept.
    """
    records, span = snapshot.records, snapshot.span
    # A twin can lie just outside the span.
    wider = Span(span.start - LONGEST_SILENCE, span.end + LONGEST_SILENCE)
    timeline = Timeline(records, wider)
    denials = DenialIndex(records, timeline)
    client = ClientEvents(records, timeline, denials)
    attributor = Attributor(timeline, denials, tool_test(snapshot.request.config))
    streams = [
        _steps(records.proxy_refusals(wider), client.from_proxy),
        _steps(records.transcript_rows(span), client.from_transcript, WAIT_FOR_TWINS),
    ]
    if verdict != "denied":
        streams.append(_steps(records.connections(span), client.from_proxy))
    if verdict != "allowed":
        rows = once_each(records.kernel_rows(span, through, background))
        streams.append((row[0].time or 0, attributor.event, row) for row in rows)
    agents = snapshot.agents or [registry.DEFAULT]
    for _, make, row in heapq.merge(*streams, key=lambda step: step[0]):
        if (event := make(*row)) and verdict in ("all", event.verdict) and _is_in(event, span):
            if event.attribution != "background":
                event.agent = _agent_of(event, records, agents)
            yield event


def _agent_of(event: Event, records: Records, agents: list[str]) -> str | None:
    """A kernel row with no session could be any agent's, unless there is only one."""
    if event.sources[0] in registry.PACKAGES:
        return event.sources[0]
    return records.agent_of(event.session) or (agents[0] if len(agents) == 1 else None)


def _steps(
    rows: Iterable[Sighting], make: Callable[[Sighting], Event | None], delay: float = 0
) -> Iterator[Step]:
    return (((row.time or 0) + delay, make, (row,)) for row in rows)


def _is_in(event: Event, span: Span) -> bool:
    return event.time is None or (event.time <= span.end and (event.last or 0) >= span.start)


def in_scope(snapshot: Snapshot, events: Iterable[Event]) -> Iterator[Event]:
    """Those of the request's session or project, less observer's own tests."""
    scope = snapshot.request.scope
    anywhere = scope == ANYWHERE
    for event in events:
        if (anywhere or scope.includes(event.session, event.project)) and not is_self_test(event):
            yield event


def all_events(snapshot: Snapshot) -> Iterator[Event]:
    """Of either verdict, with the background and the noise."""
    return in_scope(snapshot, merged(snapshot, "all"))


def select(
    snapshot: Snapshot, events: Iterable[Event], filters: Filters, left_out: Counter[str]
) -> Iterator[Event]:
    """Apply the filters, and count what only the defaults leave out."""
    is_noise = noise_test(snapshot.request.config)
    process = re.compile(filters.process)
    for event in in_scope(snapshot, events):
        if filters.process and not process.search(event.process or ""):
            continue
        if filters.everything:
            yield event
        elif event.attribution == "background":
            left_out["background"] += event.count
        elif is_noise(event):
            left_out["noise"] += event.count
        else:
            yield event


def events(
    snapshot: Snapshot, filters: Filters, left_out: Counter[str] | None = None
) -> Iterator[Event]:
    background = None if filters.everything else _background(snapshot)
    found = merged(snapshot, filters.verdict, background=background)
    return select(snapshot, found, filters, Counter() if left_out is None else left_out)


def _background(snapshot: Snapshot) -> Background:
    """A row that two sources may have is not summed, or it would count twice."""
    read = [s.source for s in snapshot.statuses if s.source and s.state != "absent"]
    names = {source.name for source in read}
    alone = [source.name for source in read if source.role == "kernel" and source.twin not in names]
    return Background(alone, tool_test(snapshot.request.config), SELF_TEST_WORD)
