"""Which hosts the work in a window used, or tried to."""

import re

from msgspec import Struct

from collectors.claude.debuglines import BY_RULE
from collectors.endpoints import endpoint, split_endpoint
from observer.allowlist import coverage
from observer.allowlist.coverage import Coverage
from observer.events import reading
from observer.events.event import Event
from observer.events.knowledge import is_self_test
from observer.look import Look
from observer.policy import domains, hosts
from observer.policy.model import Policies
from observer.store.queries import COMMAND_TIME, Scope
from observer.window import Window

URL = re.compile(r"\b(https?|ssh|git)://([\w.-]+|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?![\w.${*…-])")
PORTS = {"http": 80, "https": 443, "ssh": 22, "git": 9418}
HOW_TO_CAPTURE = (
    "Start the client with `observer run -- claude`, which captures the proxy's verdicts"
    " (`observer init` prints an alias for it)."
)
Place = tuple[str, int | None]


class Use(Struct):
    """One host and port. `unlisted` is the part of `reached` that no rule allowed."""

    host: str
    port: int | None
    reached: int = 0
    unlisted: int = 0
    approved: int = 0
    denied: int = 0
    recorded: bool = False
    first: float | None = None
    last: float | None = None
    first_used: float | None = None
    last_used: float = 0
    last_deny_listed: float | None = None
    sessions: set[str] = set()
    projects: set[str] = set()
    command: str | None = None

    def add(self, event: Event) -> None:
        time = event.time
        if event.verdict == "denied":
            self.denied += event.count
            if "deny list" in (event.reason or ""):
                self.last_deny_listed = max(self.last_deny_listed or 0, time or 0)
        else:
            if event.operation == "approval":
                self.approved += event.count
            else:
                self.reached += event.count
                self.unlisted += event.count * (event.reason != BY_RULE)
            if time:
                self.first_used = min(self.first_used or time, time)
                self.last_used = max(self.last_used, time)
        self.recorded = self.recorded or event.evidence == "recorded"
        self.note(time, event.session, event.project, event.command)

    def note(
        self, time: float | None, session: str | None, project: str | None, command: str | None
    ) -> None:
        if time:
            self.first, self.last = min(self.first or time, time), max(self.last or time, time)
        if session:
            self.sessions.add(session)
        if project:
            self.projects.add(project)
        self.command = self.command or command


class Usage(Struct):
    """`mentions` are hosts in the URLs of sandboxed commands, which proves no use."""

    window: Window
    uses: dict[Place, Use]
    mentions: dict[Place, Use]
    coverage: Coverage
    blind: list[str]
    shortcomings: list[str]
    policies: Policies

    @property
    def unobservable(self) -> str | None:
        """Why nothing can be said of which hosts were reached."""
        if self.blind:
            cause = "; ".join(self.blind)
            return cause if self.coverage.share else f"{cause}. {HOW_TO_CAPTURE}"
        if self.coverage.share is None:
            return f"no sandboxed command ran {self.window.phrase}. {HOW_TO_CAPTURE}"
        if self.coverage.share == 0:
            return f"no command's hosts could be seen {self.window.phrase}. {HOW_TO_CAPTURE}"
        return None if self.uses else "; ".join(self.shortcomings) or None

    @property
    def proves_disuse(self) -> bool:
        """Whether an allowed host with no use on record really had none."""
        return self.coverage.sees_listed_hosts and not self.shortcomings


def client_events(look: Look, scope: Scope) -> list[Event]:
    return [
        event
        for event in reading.merged(look, look.request.window.span, "all")
        if scope.includes(event.session, event.project) and not is_self_test(event)
    ]


def measure(look: Look, scope: Scope, events: list[Event] | None = None) -> Usage:
    uses: dict[Place, Use] = {}
    unnamed = set()
    for event in client_events(look, scope) if events is None else events:
        # Seatbelt's rows, which have a pid, name no host.
        if event.kind != "network" or event.pid is not None:
            continue
        if not event.target:
            unnamed.add(event.session)
            continue
        if (place := split_endpoint(event.target)) not in uses:
            uses[place] = Use(*place)
        uses[place].add(event)
    policies = Policies() if look.request.policies is None else look.request.policies
    covered = coverage.measure(look.store, look.request.window.span, scope)
    usage = Usage(
        look.request.window,
        uses,
        _mentions(look, scope),
        covered,
        look.blind,
        look.shortcomings,
        policies,
    )
    _distrust_silent_approvals(usage, unnamed)
    return usage


def _mentions(look: Look, scope: Scope) -> dict[Place, Use]:
    found: dict[Place, Use] = {}
    query = f"""SELECT text, session, project, min(start) FROM commands c
        WHERE {COMMAND_TIME} BETWEEN ? AND ? AND sandboxing IN ('sandboxed', 'unknown')
        AND instr(text, '://') GROUP BY 1, 2, 3"""
    for text, session, project, start in look.store.db.execute(query, look.request.window.span):
        for scheme, name, port in URL.findall(text) if scope.includes(session, project) else ():
            place = endpoint(name, None), int(port or PORTS[scheme])
            if place not in found:
                if not domains.is_host(place[0]) or hosts.is_loopback(place[0]):
                    continue
                found[place] = Use(*place)
            found[place].note(start, session, project, text)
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
