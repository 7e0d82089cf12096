"""Give each event once, as it reaches the store."""

from collections import Counter

from collectors.endpoints import split_endpoint
from collectors.paths import physical
from collectors.records import Span
from observer.errors import Refusal
from observer.events import reading
from observer.events.event import Event
from observer.events.reading import Filters
from observer.look import Look

INTERVAL = 0.3
REMEMBERED = 10_000
# Another route's copy of a row is not new.
NEW = """SELECT key, time, source FROM sightings s WHERE id > ?1 AND id <= ?2 AND time >= ?3
    AND NOT EXISTS (SELECT 1 FROM sightings WHERE key = s.key AND id <= ?1)"""


class Follower:
    """Runs one poll behind, because a transcript reaches disk later than the kernel's row."""

    def __init__(self, filters: Filters) -> None:
        self.filters = filters
        self._done: int | None = None
        self._settled = 0
        self._given: dict[tuple[object, ...], bool] = {}

    def poll(self, look: Look) -> list[Event]:
        if not look.durable:
            if self._done is None:
                raise Refusal(f"UNOBSERVABLE: cannot follow: {look.fault or look.note}")
            return []
        newest = look.store.db.execute("SELECT coalesce(max(id), 0) FROM sightings").fetchone()[0]
        if self._done is None:
            found = list(reading.events(look, self.filters))
            self._done = newest
        else:
            # Ids start again in a store that has replaced a corrupt one.
            done = self._done if newest >= self._done else 0
            self._done = min(self._settled, newest)
            found = self._between(look, done, self._done)
        self._settled = newest
        return [
            event for event in sorted(found, key=lambda e: e.time or 0) if self._is_first(event)
        ]

    def _between(self, look: Look, done: int, settled: int) -> list[Event]:
        start = look.request.window.start
        rows = look.store.db.execute(NEW, (done, settled, start)).fetchall()
        if not rows:
            return []
        keys = {key for key, _, _ in rows}
        span = Span(min(time for _, time, _ in rows), max(time for _, time, _ in rows))
        kernel: tuple[str, tuple[int, ...]] = ("id > ? AND id <= ?", (done, settled))
        if any(source == "claude" for _, _, source in rows):
            # Earlier kernel rows are merged too, to tell whether this denial has been given.
            span, kernel = Span(span.start - 60, span.end), ("id <= ?", (settled,))
        merged = reading.merged(look, span, self.filters.verdict, kernel)
        new = (event for event in merged if event.key in keys)
        return list(reading.select(look, new, self.filters, Counter()))

    def _is_first(self, event: Event) -> bool:
        """A second route's record of a denial merges with the first, under another key."""
        if event.call is None or event.verdict != "denied" or not event.target:
            return True
        subject = (
            split_endpoint(event.target) if event.kind == "network" else physical(event.target)
        )
        identity = (event.call.call, event.kind[:4], subject)
        alone = event.sources == ("claude",)
        # True stands for a denial that was given before any kernel row of it.
        if identity in self._given and (alone or self._given[identity]):
            self._given[identity] = False
            return False
        self._given[identity] = alone
        if len(self._given) > REMEMBERED:
            del self._given[next(iter(self._given))]
        return True
