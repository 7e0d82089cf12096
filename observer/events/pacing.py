"""Let a costly source rest between the polls of `events --follow`, while the others go on."""

import time
from typing import cast

from msgspec import structs

from collectors.source import Source
from observer import sources
from observer.look import Look, Request
from observer.sources import SourceStatus

# A costly source rests at least this many times as long as it took to read.
REST_FACTOR = 4


class Pacer:
    def __init__(self, request: Request) -> None:
        chosen = cast(list[Source], sources.select(request.config, request.sources)[0])
        rests = {source.name: source.rest for source in chosen}
        self._request, self._rest = request, max(rests.values(), default=0)
        self._cheap = [name for name, rest in rests.items() if not rest]
        self._due = self._began = 0.0
        self._statuses: list[SourceStatus] = []

    def next_request(self) -> Request:
        """Waits, if every source is resting."""
        if not self._cheap:
            time.sleep(max(self._due - time.monotonic(), 0))
        self._began = time.monotonic()
        if self._began < self._due:
            return structs.replace(self._request, sources=self._cheap)
        return self._request

    def complete(self, look: Look) -> None:
        """Note a look at every source, or add the resting ones to a look at the others."""
        if self._began < self._due:
            look.statuses += [s for s in self._statuses if s.name not in look.source_names]
            return
        self._statuses = look.statuses
        from_daemon = look.durable and look.note is not None
        if self._rest and not from_daemon:
            now = time.monotonic()
            self._due = now + max(self._rest, REST_FACTOR * (now - self._began))
