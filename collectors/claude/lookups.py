"""Tell which allowed name did not resolve. The proxy's line about that seldom names it."""

from msgspec import Struct, structs

from collectors.endpoints import split_endpoint
from collectors.recent import remember
from collectors.records import UNRESOLVED_KEY, Sighting

# A resolver has given up by then.
PATIENCE = 60
# Connections this close to each other may have been waiting for the resolver together.
TOGETHER = 1
MAX_WAITING, REMEMBERED = 32, 200
NEVER_PLAIN_HTTP = (":443", ":22")


class Lookups(Struct):
    """`waiting` has the sum of each recent verdict, and `since` when each host began to work."""

    waiting: list[Sighting] = []
    since: dict[str, float] = {}
    failures: dict[str, int] = {}

    def begin(self, summed: Sighting) -> None:
        self.waiting.append(summed)
        del self.waiting[:-MAX_WAITING]
        if (host := _host(summed)) not in self.since:
            remember(self.since, host, _time(summed), REMEMBERED)

    def fail(self, time: float, target: str | None, plain_http: bool) -> Sighting | None:
        """The part of a sum that has now failed, if a verdict fits."""
        fitting = [
            summed
            for summed in self.waiting
            if time - _time(summed) < PATIENCE
            and target in (None, summed.target)
            and not (plain_http and (summed.target or "").endswith(NEVER_PLAIN_HTTP))
        ]
        if not fitting:
            return None
        blamed = self._likeliest(fitting)
        self.waiting.remove(blamed)
        self.since.pop(_host(blamed), None)
        count = self.failures.get(blamed.key, 0) + 1
        remember(self.failures, blamed.key, count, REMEMBERED)
        key = blamed.key + UNRESOLVED_KEY
        reason = "the name did not resolve"
        return structs.replace(blamed, key=key, cause="unresolved", reason=reason, count=count)

    def _likeliest(self, fitting: list[Sighting]) -> Sighting:
        """The latest, unless its host has been working and one beside it is new."""
        latest = fitting[-1]
        cutoff = _time(latest) - TOGETHER
        new = [s for s in fitting if cutoff <= min(_time(s), self.since.get(_host(s), cutoff))]
        return new[-1] if new else latest


def _host(summed: Sighting) -> str:
    return split_endpoint(summed.target or "")[0]


def _time(summed: Sighting) -> float:
    return summed.last or summed.time or 0
