"""Read the proxy's verdicts from the client's debug lines. Nothing else in them is kept."""

from datetime import datetime

from msgspec import Struct, field

from collectors.causes import REFUSED_BY_PROXY
from collectors.claude.debuglines import LINE, MARK_INTERVAL, VERDICTS
from collectors.claude.lookups import Lookups
from collectors.endpoints import normalise
from collectors.records import Batch, Capture, Sighting
from collectors.redact import pattern, redact_host
from collectors.sums import Sums

SOURCE = "claude"
# A file can outlive the process that logged verdicts in it, as when a session is resumed.
STILL_LOGGING = 60


class State(Struct):
    call: str | None = None
    unproven: dict[str, float] = {}
    logged: float | None = None
    session: str | None = None
    session_since: float = 0
    stamp: str = ""
    number: int = 0
    sums: Sums = field(default_factory=Sums)
    lookups: Lookups = field(default_factory=Lookups)


class VerdictParser:
    def __init__(self, name: str, state: State | None = None) -> None:
        """Lines have no time only in a saved stderr, which is read with no state to go on from."""
        self.name, self._dated = name, state is not None
        self.state = state or State()
        self.has_verdicts = False
        self._batch = Batch()
        self._marked: dict[str, Capture] = {}
        self._allowed: dict[str, Sighting] = {}

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        state, logged = self.state, None
        for match in pattern(LINE).finditer(data):
            stamp, verdict, target, unresolved, plain, name, phase, call, session = match.groups()
            self._dated = self._dated or bool(stamp)
            if self._dated and not stamp:
                continue
            if phase:
                state.logged, logged = _time(logged) or state.logged, None
                self._dispatch(phase, call.decode(), _time(stamp) or 0)
            elif session:
                self._mark(session.decode(), _time(stamp) or 0)
            else:
                logged, self.has_verdicts = stamp, True
                while state.unproven:
                    self._captured(*state.unproven.popitem())
                if verdict:
                    self._verdict(stamp, verdict.decode(), _target(target))
                elif unresolved:
                    self._unresolved(stamp, name, bool(plain))
        state.logged = _time(logged) or state.logged

    def lose(self, reason: str) -> None:
        """A line too long to read is no verdict."""

    def take(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        batch.captures.extend(self._marked.values())
        batch.sightings.extend(self._allowed.values())
        self._marked.clear()
        self._allowed.clear()
        return batch

    def _dispatch(self, phase: bytes, call: str, time: float) -> None:
        state = self.state
        if phase == b"end":
            state.unproven.pop(call, None)
            return
        state.call = call
        if state.logged and time - state.logged < STILL_LOGGING:
            self._captured(call, time)
        else:
            state.unproven[call] = time

    def _captured(self, call: str, time: float) -> None:
        self._batch.captures.append(Capture(call, "verdicts", time, time))

    def _mark(self, session: str, time: float) -> None:
        state = self.state
        if session != state.session:
            state.session, state.session_since = session, time
        self._marked[session] = Capture(
            session, "verdicts", state.session_since, time + MARK_INTERVAL
        )

    def _verdict(self, stamp: bytes | None, words: str, target: str) -> None:
        state, (cause, reason) = self.state, VERDICTS[words]
        refused = cause in REFUSED_BY_PROXY
        text = stamp.decode() if stamp else self.name
        state.number = state.number + 1 if text == state.stamp else 0
        state.stamp = text
        sighting = Sighting(
            SOURCE,
            f"proxy:{text}:{state.number}:{state.session or state.call}:{target}",
            _time(stamp),
            "proxy",
            "network",
            cause,
            "network-outbound",
            target,
            reason=reason,
            verdict="denied" if refused else "allowed",
            proof="transcript",
            session=state.session,
            call=state.call,
        )
        if refused:
            self._batch.sightings.append(sighting)
        else:
            summed = state.sums.add(sighting)
            self._allowed[summed.key] = summed
            state.lookups.begin(summed)

    def _unresolved(self, stamp: bytes | None, name: bytes | None, plain_http: bool) -> None:
        target = _target(name) if name else None
        if failed := self.state.lookups.fail(_time(stamp) or 0, target, plain_http):
            self._allowed[failed.key] = failed


def _target(logged: bytes) -> str:
    return normalise(redact_host(logged.decode()))


def _time(stamp: bytes | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp.decode()).timestamp() if stamp else None
    except (ValueError, OverflowError):
        return None
