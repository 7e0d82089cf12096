"""One structured record a denial in the daemon's log, for a log shipper to carry."""

from collections.abc import Iterable

import structlog

from observer.events.event import Event
from observer.sinks.delivery import Sink

log = structlog.get_logger()


class DenialLog(Sink):
    name = "denial log"

    def send(self, events: Iterable[Event]) -> None:
        for event in events:
            log.info("denial", **event.as_json())
