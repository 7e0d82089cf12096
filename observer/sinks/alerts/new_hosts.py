"""Find hosts that were never seen before, once the set of hosts has settled."""

from collections.abc import Iterable, Iterator

from collectors.causes import BY_PROXY
from collectors.endpoints import split_endpoint
from collectors.recent import remember
from collectors.records import Origin
from observer.agents.interface import Policies
from observer.allowlist.coverage import ENOUGH_DAYS, day_of
from observer.events.event import Event
from observer.sinks.alerts.outbox import Finding
from observer.sinks.delivery import Place
from observer.store import activity, snapshots
from observer.store.store import Store
from observer.window import FOREVER

REMEMBERED = 50_000
NAMING_A_HOST = BY_PROXY | {"announced"}


def has_settled(work: Iterable[float], firsts: Iterable[float], now: float) -> bool:
    """Whether there were enough days of work before today, and the last brought no new host."""
    days = {day for day in map(day_of, work) if day < day_of(now)}
    growing = set(map(day_of, firsts))
    return len(days) >= ENOUGH_DAYS and bool(growing) and max(days) not in growing


class NewHosts:
    """Once it has `settled` it stays so, or each new host would hide those of the next day."""

    def __init__(self, store: Store, origin: Origin, place: Place, settled: bool) -> None:
        self._store, self._origin, self.settled = store, origin, settled
        self._judged_on: str | None = None
        self._since, self._after = place.since, place.after or 0
        known = activity.first_verdicts(store, origin, NAMING_A_HOST, self._after, self._since)
        self._first: dict[str, float] = {}
        for target, time in sorted(known, key=lambda row: row[1]):
            self._first.setdefault(split_endpoint(target)[0], time)

    def declared(self) -> Iterator[Event]:
        """What came since the last call. In auto mode, it may be the only sign of a host."""
        after, self._after = self._after, snapshots.newest(self._store)
        for sighting in activity.declarations(self._store, self._origin, after, self._since):
            event = Event.of(sighting, "session", "transcript")
            event.project, event.agent = sighting.directory, self._origin.agent
            yield event

    def find(self, event: Event, policies: Policies) -> Finding | None:
        # A command can print any host, and so must not be able to make one known that way.
        if event.cause not in NAMING_A_HOST or not event.target or event.evidence != "recorded":
            return None
        host, time = split_endpoint(event.target)[0], event.time or 0
        if host in self._first:
            return None
        settled = policies[event.project].strict or self._is_settled(time)
        remember(self._first, host, time, REMEMBERED)
        if not settled:
            return None
        allowed = "declared by a command" if event.cause == "announced" else "let through"
        text = f"{event.target} was {'refused' if event.verdict == 'denied' else allowed}"
        details = event.as_json() | {"why": "This host is not on record before."}
        return Finding("new-host", (host, self._origin.agent), FOREVER, time, text, details)

    def _is_settled(self, now: float) -> bool:
        if not self.settled and self._judged_on != day_of(now):
            self._judged_on = day_of(now)
            work = activity.times_of_work(self._store, self._origin)
            self.settled = has_settled(work, self._first.values(), now)
        return self.settled
