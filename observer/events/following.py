"""Give each event once, as it reaches the store."""

from collections import Counter
from collections.abc import Iterable, Iterator

from collectors.endpoints import split_endpoint
from collectors.paths import physical
from collectors.recent import remember
from observer.errors import Refusal
from observer.events import reading
from observer.events.event import Event
from observer.events.reading import Filters
from observer.ingest.snapshot import Snapshot

INTERVAL = 0.3
REMEMBERED = 20_000


class Follower:
    """Runs one poll behind, because a transcript reaches disk later than the kernel's row.

    Each snapshot has to be of what came `after` the sighting that this names.
    """

    def __init__(self, filters: Filters, after: int | None = None) -> None:
        self.filters, self.after, self._settled = filters, after, after or 0
        self._given: dict[tuple[object, ...], bool] = {}

    def poll(self, snapshot: Snapshot) -> Iterator[Event]:
        """In no fixed order."""
        newest, after = snapshot.newest, self.after
        found: Iterable[Event] = ()
        if newest is None:
            if after is None:
                raise Refusal(f"UNOBSERVABLE: cannot follow: {snapshot.fault or snapshot.note}")
            return iter(())
        if after is None:
            self.after, found = newest, reading.merged(snapshot, self.filters.verdict)
        elif newest < after:
            # Ids start again in a store that has replaced a corrupt one.
            self.after = 0
        else:
            self.after = min(self._settled, newest)
            if keys := snapshot.records.arrivals(after, self.after):
                merged = reading.merged(snapshot, self.filters.verdict, self.after)
                found = (event for event in merged if event.key in keys)
        self._settled = newest
        return filter(self._is_first, reading.select(snapshot, found, self.filters, Counter()))

    def _is_first(self, event: Event) -> bool:
        """A second route's record of a denial merges with the first, under another key."""
        if event.call is None or event.verdict != "denied" or not event.target:
            return True
        subject = (
            split_endpoint(event.target) if event.kind == "network" else physical(event.target)
        )
        identity = (event.call.call, event.kind[:4], subject)
        alone = event.route in ("transcript", "proxy")
        # True stands for a denial that was given before any kernel row of it.
        if identity in self._given and (alone or self._given[identity]):
            self._given[identity] = False
            return False
        remember(self._given, identity, alone, REMEMBERED)
        return True
