"""Give a sink each event, from where it left off."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import closing
from typing import NamedTuple

import msgspec

from collectors.records import Batch, Cursor, Origin
from collectors.source import Source
from observer import locations, window
from observer.agents import registry
from observer.config import Config
from observer.events.event import Event
from observer.events.following import INTERVAL, Follower
from observer.events.reading import Filters
from observer.ingest.access import Access
from observer.ingest.health import SourceStatus
from observer.ingest.request import Request
from observer.ingest.snapshot import copy_of
from observer.store import database, snapshots
from observer.store.store import Store

LEDGER = "sinks"
STATE = "{}: state"


class Place(NamedTuple):
    """When a sink was switched on, and the id of the last sighting that it has had.

    `joined` has when it began to serve each agent. A place without it is the default agent's.
    """

    since: float
    after: int | None
    joined: dict[str, float] | None = None

    def since_for(self, agent: str | None) -> float:
        return (self.joined or {}).get(agent or "", self.since)


class Sink(ABC):
    """Its `state` is stored with its place, in one transaction."""

    name: str
    filters = Filters()

    @abstractmethod
    def send(self, events: Iterable[Event]) -> None:
        """If this raises, it gets the same events again."""

    def resume(self, store: Store, place: Place, state: bytes | None) -> None:
        """Called first, and again after any failure."""
        return

    def tick(self) -> None:
        """Called at every poll, whether or not there were events."""
        return

    def state(self) -> bytes | None:
        """None when it has not changed since it was last asked for."""
        return None

    def flush(self) -> None:
        """Act on the state, which is now stored."""
        return


class Bookmark:
    """A sink's two cursors."""

    def __init__(self, store: Store, name: str) -> None:
        self._ledger = store.ledger(LEDGER, Origin())
        self._name, self._state_name = name, STATE.format(name)
        saved = self._ledger.cursor(name)
        self.place = msgspec.json.decode(saved, type=Place) if saved else None

    def state(self) -> bytes | None:
        return self._ledger.cursor(self._state_name)

    def save(self, place: Place, state: bytes | None = None) -> None:
        if place == self.place and state is None:
            return
        cursors = [Cursor(self._name, "", msgspec.json.encode(place))]
        if state is not None:
            cursors.append(Cursor(self._state_name, "", state))
        self._ledger.commit(Batch(cursors=cursors))
        self.place = place

    def begin(self, agents: Iterable[str] = ()) -> Place:
        """A start that lies ahead was noted before the clock was set back."""
        now = time.time()
        since, after, joined = self.place or Place(now, None)
        joined = {registry.DEFAULT: since} if joined is None else joined
        joined = {agent: min(joined.get(agent, now), now) for agent in agents}
        self.save(place := Place(min(since, now), after, joined))
        return place

    def forget(self) -> None:
        """For a sink that is off, so that it does not get that time's events when it is back."""
        if self.place:
            self._ledger.commit(Batch(forgotten=[self._name, self._state_name]))


def stored_state(store: Store, name: str) -> bytes | None:
    return store.ledger(LEDGER, Origin()).cursor(STATE.format(name))


def has_happened(awaited: Iterable[threading.Event], stop: threading.Event) -> bool:
    """Wait for all of them. False means that the daemon is stopping."""
    for condition in awaited:
        while not condition.wait(INTERVAL):
            if stop.is_set():
                return False
    return True


def deliver(
    sink: Sink,
    config: Config,
    sources: Callable[[], dict[Source, bool]],
    stop: threading.Event,
    awaited: Iterable[threading.Event] = (),
) -> None:
    """A sink gets what happened since it was switched on, and not the backfill.

    It gets nothing until all that is `awaited` has happened. `sources` gives each one that the
    daemon may read, and whether the machine has it by now.
    """
    with closing(database.open_writable(locations.state_dir())) as store:
        bookmark = Bookmark(store, sink.name)
        place = bookmark.begin(s.name for s in sources() if s.role == "agent")
        if not has_happened(awaited, stop):
            return
        sink.resume(store, place, bookmark.state())
        follower = Follower(sink.filters, place.after)
        while not stop.wait(INTERVAL):
            if snapshots.newest(store) != follower.after:
                request = Request(config, window.between(place.since, None), after=follower.after)
                read = [SourceStatus(s, "observed") for s, there in sources().items() if there]
                with copy_of(Access(store, read), request) as snapshot:
                    sink.send(_recent(follower.poll(snapshot), place))
            place = place._replace(after=follower.after)
            sink.tick()
            bookmark.save(place, sink.state())
            sink.flush()
            bookmark.save(place, sink.state())


def _recent(events: Iterable[Event], place: Place) -> Iterable[Event]:
    """The history of an agent that is read for the first time is no news."""
    return (e for e in events if e.time is None or e.time >= place.since_for(e.agent))
