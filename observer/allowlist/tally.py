"""Sum up a window's hosts and commands. No settings have a say in that, so it can be kept."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain

import msgspec
from msgspec import Struct, structs

from collectors.endpoints import endpoint, split_endpoint
from observer.allowlist.use import Place, Use
from observer.events import reading
from observer.events.client import ClientEvents
from observer.events.denials import DenialIndex
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.grants import domains, hosts
from observer.ingest.snapshot import Snapshot
from observer.store.records import Work
from observer.window import FOREVER

URL = re.compile(
    r"\b(https?|ssh|git)://(?:\*\*\*@|git@)?([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?![\w.${*…-])"
)
PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}


class Tally(Struct):
    """`mentions` are hosts in commands' URLs. In an `unnamed` session, a refusal had no host.

    The store keeps these, so raise `digests.EDITION` with any change to what one holds.
    """

    uses: dict[Place, Use] = {}
    mentions: dict[Place, Use] = {}
    unnamed: set[str | None] = set()
    work: list[Work] = []

    def absorb(self, later: "Tally") -> None:
        for ours, theirs in ((self.uses, later.uses), (self.mentions, later.mentions)):
            for place, use in theirs.items():
                if place not in ours:
                    ours[place] = Use(*place)
                ours[place].absorb(use)
        self.unnamed |= later.unnamed
        self.work += later.work


def of_window(snapshot: Snapshot, agent: str) -> Tally:
    """Piece by piece, of which the store may have some from an earlier question."""
    # SQLite gave numbers for what is true or false.
    whole, decoder = Tally(), msgspec.msgpack.Decoder(Tally, strict=False)
    for piece in snapshot.digests.pieces(agent, snapshot.span):
        if piece.digest:
            whole.absorb(decoder.decode(piece.digest))
            continue
        part = structs.replace(snapshot, span=piece.span)
        # A sum of verdicts can reach into the next piece, and counts only where it began.
        since = piece.span.start if piece.span.start > snapshot.span.start else -FOREVER
        found = of_events(part, reading.all_events(part), since)
        if piece.number:
            snapshot.digests.keep(piece, msgspec.msgpack.encode(found))
        whole.absorb(found)
    snapshot.digests.save()
    return whole


def of_events(snapshot: Snapshot, events: Iterable[Event], since: float = -FOREVER) -> Tally:
    """`events` are the snapshot's own, of which those before `since` are passed over."""
    found = Tally(mentions=_mentions(snapshot), work=list(snapshot.records.work(snapshot.span)))
    for event in chain(events, _unresolved(snapshot), declarations(snapshot, captured=True)):
        # Seatbelt's rows, which have a pid, name no host.
        if event.kind != "network" or event.pid is not None or (event.time or 0) < since:
            continue
        if event.target:
            _use_of(event.target, found.uses).add(event)
        else:
            found.unnamed.add(event.session)
    for event in declarations(snapshot, captured=False):
        if (event.time or 0) >= since:
            _use_of(event.target or "", found.uses).add_unseen(event)
    return found


_place_of = lru_cache(maxsize=4096)(split_endpoint)


def _use_of(target: str, uses: dict[Place, Use]) -> Use:
    if (place := _place_of(target)) not in uses:
        uses[place] = Use(*place)
    return uses[place]


def _unresolved(snapshot: Snapshot) -> Iterator[Event]:
    records, timeline = snapshot.records, Timeline(snapshot.records, snapshot.span)
    client = ClientEvents(records, timeline, DenialIndex(records, timeline))
    found = map(client.from_proxy, records.unresolved(snapshot.span))
    return reading.in_scope(snapshot, filter(None, found))


def declarations(snapshot: Snapshot, captured: bool) -> Iterator[Event]:
    """The hosts that commands declared, of those whose verdicts were `captured` or not."""
    for sighting in snapshot.records.declarations(snapshot.span, captured):
        if snapshot.request.scope.includes(sighting.session, sighting.directory):
            event = Event.of(sighting, "session", "transcript")
            event.project = sighting.directory
            yield event


def _mentions(snapshot: Snapshot) -> dict[Place, Use]:
    found: dict[Place, Use] = {}
    for command in snapshot.commands(("sandboxed", "unknown"), ["://"]):
        for scheme, name, port in URL.findall(command.text or ""):
            place = endpoint(name, None), int(port or PORTS[scheme])
            if place not in found:
                if not domains.is_host(place[0]) or hosts.is_loopback(place[0]):
                    continue
                found[place] = Use(*place)
            found[place].note(command.start, command.session, command.project, command.text)
    return found
