"""Read the proxy's verdicts from the client's debug lines. Nothing else in them is kept."""

from datetime import datetime

from msgspec import Struct

from collectors.endpoints import normalise
from collectors.records import Batch, Capture, Sighting, Verdict
from collectors.redact import pattern

SOURCE = "claude"
PREFIX = b"[SandboxDebug] "
VERDICTS: dict[str, tuple[Verdict, str]] = {
    "User allowed:": ("allowed", "no rule matched, and the permission mode or the user allowed it"),
    "Allowed by config rule:": ("allowed", "allowed by a rule"),
    "Allowed by per-command rule:": ("allowed", "allowed for one command"),
    "Denied by config rule:": ("denied", "host is on the deny list"),
    "User denied:": ("denied", "user denied"),
    "No matching rule, denying:": ("denied", "host is not on the allow list"),
    "No matching config rule, denying:": ("denied", "host is not on the allow list"),
    "Denied address(es) for": ("denied", "resolved to a refused address"),
}
# A path with a newline can put anything at the start of a line, so only whole lines count.
VERDICT = (
    "(?P<verdict>" + "|".join(VERDICTS).replace("(es)", r"\(es\)") + ") "
    r"(?P<target>[\w.:\[\]-]{1,260}:\d{1,5})(?:: [\w.:, ()-]{1,400})?\r?$"
)
LINE = (
    r"(?m)^(?:(?P<time>\d{4}-\S{15,30}) (?:\[\w+\] )?(?:console\.\w+: )?)?(?:"
    rf"\[SandboxDebug\] (?:{VERDICT})?"
    r"|\[Stall\] tool_dispatch_(?P<phase>start|end) tool=(?:Bash|Monitor)"
    r" toolUseId=(?P<call>[\w-]+)"
    r"|\[observer\] capturing session (?P<session>[\w-]+)\r?$)"
).encode()
# A file can outlive the process that logged verdicts in it, as when a session is resumed.
STILL_LOGGING = 60
# `observer run` marks a session at least this often while debug lines pass.
MARK_INTERVAL = 0.02


class State(Struct):
    call: str | None = None
    unproven: dict[str, float] = {}
    logged: float | None = None
    session: str | None = None
    session_since: float = 0
    stamp: str = ""
    number: int = 0


def mark(stamp: str, session: str) -> bytes:
    """The line with which `observer run` vouches that it was listening to a session."""
    return f"{stamp} [observer] capturing session {session}\n".encode()


class VerdictParser:
    def __init__(self, name: str, state: State | None = None) -> None:
        self.name = name
        self.state = state or State()
        self.has_verdicts = False
        self._batch = Batch()
        self._marked: dict[str, Capture] = {}

    def feed(self, data: bytes) -> None:
        """Read whole lines."""
        state, logged = self.state, None
        for match in pattern(LINE).finditer(data):
            stamp, verdict, target, phase, call, session = match.groups()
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
                    self._verdict(stamp, verdict.decode(), normalise(target.decode()))
        state.logged = _time(logged) or state.logged

    def lose(self, reason: str) -> None:
        """A line too long to read is no verdict."""

    def take(self, modified: float | None) -> Batch:
        batch, self._batch = self._batch, Batch()
        batch.captures.extend(self._marked.values())
        self._marked.clear()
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
        state, (verdict, reason) = self.state, VERDICTS[words]
        text = stamp.decode() if stamp else self.name
        state.number = state.number + 1 if text == state.stamp else 0
        state.stamp = text
        sighting = Sighting(
            SOURCE,
            f"proxy:{text}:{state.number}:{state.session or state.call}:{target}",
            _time(stamp),
            "proxy",
            "network",
            "network-outbound",
            target,
            reason=reason,
            verdict=verdict,
            proof="transcript",
            session=state.session,
            call=state.call,
        )
        self._batch.sightings.append(sighting)


def _time(stamp: bytes | None) -> float | None:
    try:
        return datetime.fromisoformat(stamp.decode()).timestamp() if stamp else None
    except (ValueError, OverflowError):
        return None
