"""Group findings into alerts, and limit their rate. It is plain data, kept in the store."""

import hashlib
import uuid
from typing import Any

from msgspec import Struct

from collectors.recent import remember
from observer.config import AlertKind
from observer.terminal import clip
from observer.window import iso

TITLES: dict[AlertKind, str] = {
    "alarm": "observer: a credential or a forbidden host was tried",
    "new-host": "observer: a host never seen before",
    "sandbox-off": "observer: the sandbox is off",
}
# Of each kind, this many alerts go at once, and after that one in each period.
BURST, PERIOD = 5, 60
LISTED, SHOWN, LINE = 20, 3, 160
REMEMBERED = 2000


class Finding(Struct, frozen=True):
    """One with the same `subject` is not told again for `quiet` seconds."""

    kind: AlertKind
    subject: tuple[str | None, ...]
    quiet: float
    time: float
    text: str
    event: dict[str, Any]


class Alert(Struct):
    """`count` is of all its findings, and only the first are kept."""

    id: str
    kind: AlertKind
    findings: list[Finding] = []
    count: int = 0

    @property
    def title(self) -> str:
        return TITLES[self.kind]

    @property
    def text(self) -> str:
        lines = [clip(finding.text, LINE, keep_end=True) for finding in self.findings[:SHOWN]]
        if self.count > SHOWN:
            lines.append(f"and {self.count - SHOWN:,} more")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        """Keys may be added, and none may change."""
        return {
            "id": self.id,
            "alert": self.kind,
            "time": iso(self.findings[0].time),
            "title": self.title,
            "text": self.text,
            "count": self.count,
            "events": [finding.event for finding in self.findings],
        }


class Outbox(Struct):
    """An alert is `gathering` until its turn, and then `sealed`: every try sends the same.

    `told` has when each subject was last taken, and `booked` until when a kind's rate is used up.
    """

    gathering: dict[AlertKind, Alert] = {}
    sealed: dict[AlertKind, Alert] = {}
    told: dict[str, float] = {}
    booked: dict[AlertKind, float] = {}

    def add(self, finding: Finding) -> bool:
        """Tells whether it was news."""
        kind = finding.kind
        key = hashlib.sha256(ascii((kind, *finding.subject)).encode()).hexdigest()[:16]
        if key in self.told and abs(finding.time - self.told[key]) < finding.quiet:
            return False
        remember(self.told, key, finding.time, REMEMBERED)
        if kind not in self.gathering:
            self.gathering[kind] = Alert(str(uuid.uuid4()), kind)
        alert = self.gathering[kind]
        alert.count += 1
        if len(alert.findings) < LISTED:
            alert.findings.append(finding)
        return True

    def seal(self, now: float) -> bool:
        """Seal those whose turn has come, and tell whether there were any."""
        due = [kind for kind in self.gathering if self._has_turn(kind, now)]
        for kind in due:
            self.sealed[kind] = self.gathering.pop(kind)
            self.booked[kind] = self._booked(kind, now) + PERIOD
        return bool(due)

    def _has_turn(self, kind: AlertKind, now: float) -> bool:
        return kind not in self.sealed and self._booked(kind, now) <= now + (BURST - 1) * PERIOD

    def _booked(self, kind: AlertKind, now: float) -> float:
        until = self.booked.get(kind, now)
        clock_went_back = until > now + BURST * PERIOD
        return now if clock_went_back else max(until, now)
