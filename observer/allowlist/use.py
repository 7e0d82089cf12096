"""What is known of the use of one host and port."""

import re
import sys
from collections.abc import Sequence

from msgspec import Struct

from observer.events.event import Event
from observer.grants import hosts

# No top-level domain looks like the end of `work` or `github.com-work`.
SSH_ALIAS = re.compile(r"[\w-]+|.*\.(?!xn--)[^.]*[_-][^.]*")
Place = tuple[str, int | None]
# Whether it was denied, its time, and its command.
Latest = tuple[bool, float, str]


class Use(Struct, omit_defaults=True):
    """One host and port. `unlisted` is the part of `reached` that no rule allowed, and
    `doubted` the part whose verdicts a command may have printed.

    `declared` counts the commands that were free to reach it, and `declared_unseen` those of them
    whose verdicts were not captured. `latest` is its latest denial, or with none, its latest use.
    Only bundles name the `machines` that reached it, or else tried to.
    """

    host: str
    port: int | None
    reached: int = 0
    unlisted: int = 0
    doubted: int = 0
    approved: int = 0
    denied: int = 0
    unresolved: int = 0
    declared: int = 0
    declared_unseen: int = 0
    recorded: bool = False
    first: float | None = None
    last: float | None = None
    first_used: float | None = None
    last_used: float = 0
    last_deny_listed: float | None = None
    sessions: set[str] = set()
    projects: set[str] = set()
    command: str | None = None
    latest: Latest | None = None
    machines: Sequence[str] = ()

    @property
    def is_ssh_alias(self) -> bool:
        """With ~/.ssh/config hidden, ssh hands the proxy the alias in place of its host."""
        is_ssh = self.port == 22 and bool(SSH_ALIAS.fullmatch(self.host))
        return is_ssh and not (hosts.is_loopback(self.host) or hosts.literal(self.host))

    def add(self, event: Event) -> None:
        time = event.time
        if event.verdict == "denied":
            self.denied += event.count
            if event.cause == "deny-listed":
                self.last_deny_listed = max(self.last_deny_listed or 0, time or 0)
        elif event.cause == "announced":
            self.declared += event.count
        elif event.cause == "unresolved" or (self.is_ssh_alias and event.cause != "approved"):
            self.unresolved += event.count
        else:
            if event.cause == "approved":
                self.approved += event.count
            else:
                self.reached += event.count
                if event.evidence != "recorded":
                    self.doubted += event.count
                elif event.cause != "listed":
                    self.unlisted += event.count
            if time:
                self._span_of_use(time, event.last or time)
        self.recorded = self.recorded or event.evidence == "recorded"
        self.note(time, event.session, event.project, event.command)
        self._span(None, event.last)
        if event.cause not in ("announced", "unresolved"):
            self._outdate((event.verdict == "denied", event.last or 0, event.command or ""))

    def add_unseen(self, declaration: Event) -> None:
        """Without verdicts, a declaration is all that shows a use."""
        self.add(declaration)
        self.declared_unseen += declaration.count
        if declaration.time:
            self._span_of_use(declaration.time, 0)

    def note(
        self, time: float | None, session: str | None, project: str | None, command: str | None
    ) -> None:
        self._span(time, time)
        if session:
            self.sessions.add(sys.intern(session))
        if project:
            self.projects.add(sys.intern(project))
        self.command = self.command or command

    def absorb(self, other: "Use") -> None:
        """Add the use of the same place at another time."""
        self.reached += other.reached
        self.unlisted += other.unlisted
        self.doubted += other.doubted
        self.approved += other.approved
        self.denied += other.denied
        self.unresolved += other.unresolved
        self.declared += other.declared
        self.declared_unseen += other.declared_unseen
        self.recorded = self.recorded or other.recorded
        self._span(other.first, other.last)
        if other.first_used:
            self._span_of_use(other.first_used, other.last_used)
        if other.last_deny_listed is not None:
            self.last_deny_listed = max(self.last_deny_listed or 0, other.last_deny_listed)
        self.sessions.update(map(sys.intern, other.sessions))
        self.projects.update(map(sys.intern, other.projects))
        self.command = self.command or other.command
        self._outdate(other.latest)

    def _span(self, first: float | None, last: float | None) -> None:
        if first and (not self.first or first < self.first):
            self.first = first
        if last and (not self.last or last > self.last):
            self.last = last

    def _span_of_use(self, first: float, last: float) -> None:
        if not self.first_used or first < self.first_used:
            self.first_used = first
        if last > self.last_used:
            self.last_used = last

    def _outdate(self, latest: Latest | None) -> None:
        if latest and (self.latest is None or latest > self.latest):
            self.latest = latest
