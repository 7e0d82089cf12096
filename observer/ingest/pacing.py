"""Let a costly source rest between the polls of `events --follow`, while the others go on."""

import time

from msgspec import structs

from collectors.records import Unobservable
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot, take

# A costly source rests at least this many times as long as it took to read.
REST_FACTOR = 4


class Pacer:
    def __init__(self) -> None:
        self._due = 0.0
        self._resting: dict[str, Unobservable | None] = {}

    def take(self, request: Request) -> Snapshot:
        began = time.monotonic()
        if began < self._due:
            return take(structs.replace(request, resting=self._resting))
        snapshot = take(request)
        rests = {s.name: s.source.rest for s in snapshot.statuses if s.source and s.source.rest}
        self._resting = {s.name: s.blind for s in snapshot.statuses if s.name in rests}
        if rests and not snapshot.from_daemon:
            now = time.monotonic()
            self._due = now + max(*rests.values(), REST_FACTOR * (now - began))
        return snapshot
