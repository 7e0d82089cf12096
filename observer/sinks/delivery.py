"""Give a sink each denial, from where it left off."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Protocol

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


class Sink(Protocol):
    name: str

    def send(self, events: Iterable[Event]) -> None:
        """If this raises, it gets the same events again."""


def deliver(sink: Sink, config: Config, sources: Sequence[Source], stop: threading.Event) -> None:
    """A sink gets what happened since it was first switched on, and not the backfill."""
    with closing(database.open_writable(locations.state_dir())) as store:
        ledger = store.ledger("sinks", Origin())
        saved = ledger.cursor(sink.name)
        since, after = msgspec.json.decode(saved) if saved else (time.time(), None)
        follower = Follower(Filters(), after)
        access = Access(store, [SourceStatus(source, "observed") for source in sources])
        while not stop.wait(INTERVAL):
            if snapshots.newest(store) == follower.after:
                continue
            request = Request(config, window.between(since, None), after=follower.after)
            with copy_of(access, request) as snapshot:
                sink.send(follower.poll(snapshot))
            place = msgspec.json.encode((since, follower.after))
            ledger.commit(Batch(cursors=[Cursor(sink.name, "", place)]))
