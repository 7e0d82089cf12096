"""Which hosts the work in a window used, or tried to."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec import Struct

from collectors.endpoints import endpoint, split_endpoint
from observer.agents.interface import Policies
from observer.allowlist import coverage, outside
from observer.allowlist.coverage import Coverage
from observer.allowlist.outside import Outside
from observer.events import reading
from observer.events.client import ClientEvents
from observer.events.denials import DenialIndex
from observer.events.event import Event
from observer.events.timeline import Timeline
from observer.grants import domains, hosts
from observer.ingest.snapshot import Snapshot
from observer.window import Window

URL = re.compile(
    r"\b(https?|ssh|git)://(?:\*\*\*@|git@)?([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?![\w.${*…-])"
)
PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
HOW_TO_CAPTURE = (
    "Start the client with `observer run -- {}`, which captures the proxy's verdicts"
    " (`observer init` prints an alias for it)."
)
# No top-level domain looks like the end of `work` or `github.com-work`.
SSH_ALIAS = re.compile(r"[\w-]+|.*\.(?!xn--)[^.]*[_-][^.]*")
Place = tuple[str, int | None]


class Use(Struct):
    """One host and port. `unlisted` is the part of `reached` that no rule allowed.

    `declared` counts the commands that were free to reach it, and `declared_unseen` those of them
    whose verdicts were not captured.
    """

    host: str
    port: int | None
    reached: int = 0
    unlisted: int = 0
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
                self.unlisted += event.count * (event.cause != "listed")
            if time:
                self.first_used = min(self.first_used or time, time)
                self.last_used = max(self.last_used, event.last or time)
        self.recorded = self.recorded or event.evidence == "recorded"
        self.note(time, event.session, event.project, event.command)
        self.last = max(self.last or 0, event.last or 0) or None

    def add_unseen(self, declaration: Event) -> None:
        """Without verdicts, a declaration is all that shows a use."""
        self.add(declaration)
        self.declared_unseen += declaration.count
        if time := declaration.time:
            self.first_used = min(self.first_used or time, time)

    def note(
        self, time: float | None, session: str | None, project: str | None, command: str | None
    ) -> None:
        if time:
            self.first, self.last = min(self.first or time, time), max(self.last or time, time)
        if session:
            self.sessions.add(sys.intern(session))
        if project:
            self.projects.add(sys.intern(project))
        self.command = self.command or command


class Usage(Struct):
    """`mentions` are hosts in the URLs of sandboxed commands, which proves no use."""

    window: Window
    uses: dict[Place, Use]
    mentions: dict[Place, Use]
    coverage: Coverage
    outside: Outside
    blind: list[str]
    shortcomings: list[str]
    policies: Policies

    @property
    def unobservable(self) -> str | None:
        """Why nothing can be said of which hosts were reached."""
        cure = HOW_TO_CAPTURE.format(self.policies.agent.name)
        if self.blind:
            cause = "; ".join(self.blind)
            return cause if self.coverage.share else f"{cause}. {cure}"
        if self.coverage.share is None:
            return f"no sandboxed command ran {self.window.phrase}. {cure}"
        if self.coverage.share == 0:
            return f"no command's hosts could be seen {self.window.phrase}. {cure}"
        return None if self.uses else "; ".join(self.shortcomings) or None

    @property
    def is_idle(self) -> bool:
        """Whether the agent is known to have done nothing."""
        return not (self.uses or self.coverage.ran or self.outside.total or self.shortcomings)

    @property
    def proves_disuse(self) -> bool:
        """Whether an allowed host with no use on record really had none."""
        coverage = self.coverage
        return coverage.sees_listed_hosts and coverage.is_enough and not self.shortcomings


def measure(snapshot: Snapshot, policies: Policies, events: Iterable[Event] | None = None) -> Usage:
    """`events` are the snapshot's own, for a caller that looks at them on their way."""
    uses: dict[Place, Use] = {}
    unnamed = set()
    verdicts = reading.all_events(snapshot) if events is None else events
    for event in chain(verdicts, _unresolved(snapshot), declarations(snapshot, captured=True)):
        # Seatbelt's rows, which have a pid, name no host.
        if event.kind != "network" or event.pid is not None:
            continue
        if not event.target:
            unnamed.add(event.session)
            continue
        _use_of(event.target, uses).add(event)
    for event in declarations(snapshot, captured=False):
        _use_of(event.target or "", uses).add_unseen(event)
    usage = Usage(
        snapshot.request.window,
        uses,
        _mentions(snapshot),
        coverage.measure(snapshot, policies.agent),
        outside.measure(snapshot, policies),
        snapshot.blind,
        snapshot.shortcomings,
        policies,
    )
    _distrust_silent_approvals(usage, unnamed)
    return usage


def _use_of(target: str, uses: dict[Place, Use]) -> Use:
    if (place := split_endpoint(target)) not in uses:
        uses[place] = Use(*place)
    return uses[place]


def _unresolved(snapshot: Snapshot) -> Iterator[Event]:
    records, timeline = snapshot.records, Timeline(snapshot.records, snapshot.span)
    client = ClientEvents(records, timeline, DenialIndex(records, timeline))
    found = map(client.from_proxy, records.unresolved(snapshot.span))
    return reading.in_scope(snapshot, filter(None, found))


def declarations(snapshot: Snapshot, captured: bool) -> Iterator[Event]:
    """The hosts that commands declared, of those whose verdicts were `captured` or not."""
    for sighting in snapshot.records.declarations(snapshot.span, captured):
        if snapshot.request.scope.includes(sighting.session, sighting.directory):
            event = Event.of(sighting, "session", "transcript")
            event.project = sighting.directory
            yield event


def _mentions(snapshot: Snapshot) -> dict[Place, Use]:
    found: dict[Place, Use] = {}
    for command in snapshot.commands(("sandboxed", "unknown"), ["://"]):
        for scheme, name, port in URL.findall(command.text or ""):
            place = endpoint(name, None), int(port or PORTS[scheme])
            if place not in found:
                if not domains.is_host(place[0]) or hosts.is_loopback(place[0]):
                    continue
                found[place] = Use(*place)
            found[place].note(command.start, command.session, command.project, command.text)
    return found


def _distrust_silent_approvals(usage: Usage, unnamed: set[str | None]) -> None:
    """A program that hosts the client can approve a host and leave no trace.

    Its transcript looks like that of a plain `claude -p`, except that a command names an unlisted
    host and is not refused. In an `unnamed` session, a refusal's host is not on record.
    """
    for place, mention in usage.mentions.items():
        refused = usage.uses[place].sessions if place in usage.uses else set()
        for session in (mention.sessions - refused) & usage.coverage.by_mode_headless.keys():
            rulings = (usage.policies[project].judge_host(*place) for project in mention.projects)
            if session not in unnamed and all(r.verdict != "allow" for r in rulings):
                usage.coverage.distrust(session)
