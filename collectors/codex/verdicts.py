"""Read the proxy's verdicts from Codex's log lines. Nothing else in them is kept."""

import re
from collections.abc import Callable
from datetime import datetime

from msgspec import Struct, field, structs

from collectors.caching import pattern
from collectors.causes import Cause
from collectors.codex.findings import REASONS
from collectors.codex.loglines import AMID_OUTPUT, COLOUR, LINE
from collectors.codex.thread import SOURCE
from collectors.endpoints import endpoint
from collectors.recent import remember
from collectors.records import SAMPLED_KEY, Batch, Capture, Evidence, Gap, Sighting
from collectors.redact import redact_host
from collectors.sums import Sums

THREAD = rb'conversation\.id="([\w-]{1,64})" (?:app\.version="(\d{1,4})\.(\d{1,4}))?'
VERDICT = (
    rb'network\.policy\.decision="(?P<decision>\w+)" network\.policy\.source="(?P<source>\w+)" '
    rb'network\.policy\.reason="(?P<reason>\w*)" .*?server\.address="(?P<host>[^"\s]{1,300})" '
    rb'server\.port=(?P<port>\d{1,5}) (?:.*?execution\.id="(?P<execution>[\w-]{1,64})")?'
)
# The earliest client known to log every verdict. 0.150 drops about a third of them.
LOGS_ALL = (0, 177)
REFUSALS: dict[bytes, Cause] = {
    b"not_allowed": "not-listed",
    b"denied": "deny-listed",
    b"not_allowed_local": "refused-address",
}
WORDS: dict[Cause, str] = REASONS | {
    "listed": "allowed by a rule",
    "permitted": "no rule matched, and the user allowed it",
}
# A thread's proxy starts within this many seconds of its first call.
STARTING = 1
# No other process can have run a turn of a thread in a silence this short.
UNBROKEN = 5
REMEMBERED = 200
# More printed log lines than this could fill the part of an output that a rollout keeps.
MANY_PRINTED = 12
# Gives the times of day that a thread printed, or None when that cannot be told.
Printed = Callable[[str], set[bytes] | None]


class State(Struct, omit_defaults=True):
    """`heard` has the threads whose proxy is on, and `caller` the one that made the last call.

    The commands of the thread `echoing` can print into the log, and so can forge a verdict.
    """

    stamp: str = ""
    caller: tuple[str, float] | None = None
    heard: dict[str, Capture] = {}
    sums: Sums = field(default_factory=Sums)
    doubted_sums: Sums = field(default_factory=Sums)
    echoing: str | None = None
    printed_lines: int = 0


class VerdictParser:
    def __init__(self, name: str, state: State, printed: Printed | None = None) -> None:
        self.name, self.state, self._printed = name, state, printed
        self.recognised = False
        self._batch = Batch()
        self._captures: dict[tuple[str, float], Capture] = {}
        self._allowed: dict[str, Sighting] = {}

    def feed(self, data: bytes, after: str = "") -> None:
        """Read whole lines, less those that are no later than the stamp `after`."""
        state = self.state
        if b"\x1b" in data:
            data = pattern(COLOUR).sub(b"", data)
        for line in pattern(LINE).finditer(data):
            if line["echoing"]:
                state.echoing = state.echoing or line["echoing"].decode()
                continue
            stamp = line["time"].decode()
            if stamp <= after or (time := time_of(stamp)) is None:
                continue
            state.stamp = max(state.stamp, stamp)
            is_doubted = self._may_be_printed(stamp, line[0])
            if line["fields"]:
                self._verdict(stamp, time, line["fields"], "inferred" if is_doubted else "recorded")
            elif line["thread"]:
                self._call(line["thread"].decode(), time)
            elif state.caller and 0 <= time - state.caller[1] < STARTING:
                self._hear(state.caller[0], time)

    def sample(self, stamp: str, fields: bytes) -> None:
        """Read a verdict from a log that has lost others, and so vouches for nothing."""
        time, found = time_of(stamp), pattern(VERDICT).search(fields)
        thread, logs_all = _thread_in(fields)
        # Only a capture tells that the full log has it too, and older clients give none.
        if time and found and logs_all:
            self._sight(f"{SAMPLED_KEY}{stamp}", time, thread, found, "recorded")

    def lose(self, reason: str, start: float | None, end: float | None) -> None:
        gap = Gap(SOURCE, f"log:{self.name}:{start}", start, end, f"{reason} ({self.name})")
        self._batch.gaps.append(gap)

    def take(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        batch.captures.extend(self._captures.values())
        batch.sightings.extend(self._allowed.values())
        self._captures.clear()
        self._allowed.clear()
        return batch

    def _call(self, thread: str, time: float) -> None:
        self.state.caller = thread, time
        if thread in self.state.heard:
            self._hear(thread, time)

    def _hear(self, thread: str, time: float) -> None:
        self.recognised = True
        capture = self.state.heard.get(thread)
        if capture and capture.start <= time < capture.end + UNBROKEN:
            capture = structs.replace(capture, end=max(time, capture.end))
        else:
            capture = Capture(thread, "verdicts", time, time)
        remember(self.state.heard, thread, capture, REMEMBERED)
        self._captures[thread, capture.start] = capture

    def _verdict(self, stamp: str, time: float, fields: bytes, evidence: Evidence) -> None:
        if not (found := pattern(VERDICT).search(fields)):
            self.lose("a verdict of the proxy has a shape that we cannot parse", time, time)
            return
        self.recognised = True
        thread, logs_all = _thread_in(fields)
        if thread and logs_all:
            self._hear(thread, time)
        self._sight(f"proxy:{stamp}", time, thread, found, evidence)

    def _may_be_printed(self, stamp: str, line: bytes) -> bool:
        state = self.state
        if not state.echoing:
            return False
        printed = self._printed(state.echoing) if self._printed else None
        if printed is None or stamp[10:].encode() in printed:
            state.printed_lines += 1
            return True
        return state.printed_lines > MANY_PRINTED or line.endswith(AMID_OUTPUT)

    def _sight(
        self, key: str, time: float, thread: str | None, found: re.Match[bytes], evidence: Evidence
    ) -> None:
        is_allowed, cause = found["decision"] == b"allow", _cause(*found.group(1, 2, 3))
        target = endpoint(redact_host(found["host"].decode(errors="replace")), int(found["port"]))
        sighting = Sighting(
            SOURCE, f"{key}:{thread}:{target}", time, "proxy",
            "network", cause, "network-outbound", target,
            reason=WORDS[cause], verdict="allowed" if is_allowed else "denied",
            evidence=evidence, proof="transcript", session=thread,
            # It is the same for all of a command's connections, though no rollout has it.
            call=(found["execution"] or b"").decode() or None,
        )  # fmt: skip
        if is_allowed:
            sums = self.state.sums if evidence == "recorded" else self.state.doubted_sums
            summed = sums.add(sighting)
            self._allowed[summed.key] = summed
        else:
            self._batch.sightings.append(sighting)


def _thread_in(fields: bytes) -> tuple[str | None, bool]:
    """A verdict's, and whether its client logs them all."""
    if named := pattern(THREAD).search(fields):
        return named[1].decode(), (int(named[2] or 0), int(named[3] or 0)) >= LOGS_ALL
    return None, False


def _cause(decision: bytes, source: bytes, reason: bytes) -> Cause:
    """The `decider` is the user, at a prompt."""
    if decision == b"allow":
        return "permitted" if source == b"decider" else "listed"
    return REFUSALS.get(reason, "proxy")


def time_of(stamp: str) -> float | None:
    try:
        return datetime.fromisoformat(stamp).timestamp()
    except (ValueError, OverflowError):
        return None
