"""Give a sink each event, from where it left off."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

import msgspec

from collectors.records import Batch, Cursor, Origin
from collectors.source import Source
from observer import locations, window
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


class Place(NamedTuple):
    """When a sink was switched on, and the id of the last sighting that it has had."""

    since: float
    after: int | None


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
        self._name, self._state_name = name, f"{name}: state"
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

    def begin(self) -> Place:
        """A start that lies ahead was noted before the clock was set back."""
        now = time.time()
        since, after = self.place or (now, None)
        self.save(place := Place(min(since, now), after))
        return place

    def forget(self) -> None:
        """For a sink that is off, so that it does not get that time's events when it is back."""
        if self.place:
            self._ledger.commit(Batch(forgotten=[self._name, self._state_name]))


def deliver(
    sink: Sink,
    config: Config,
    sources: Sequence[Source],
    stop: threading.Event,
    awaited: Iterable[threading.Event] = (),
) -> None:
    """A sink gets what happened since it was switched on, and not the backfill.

    It gets nothing until all that is `awaited` has happened.
    """
    with closing(database.open_writable(locations.state_dir())) as store:
        bookmark = Bookmark(store, sink.name)
        place = bookmark.begin()
        for condition in awaited:
            while not condition.wait(INTERVAL):
                if stop.is_set():
                    return
        sink.resume(store, place, bookmark.state())
        follower = Follower(sink.filters, place.after)
        access = Access(store, [SourceStatus(source, "observed") for source in sources])
        while not stop.wait(INTERVAL):
            if snapshots.newest(store) != follower.after:
                request = Request(config, window.between(place.since, None), after=follower.after)
                with copy_of(access, request) as snapshot:
                    sink.send(follower.poll(snapshot))
            place = Place(place.since, follower.after)
            sink.tick()
            bookmark.save(place, sink.state())
            sink.flush()
            bookmark.save(place, sink.state())
