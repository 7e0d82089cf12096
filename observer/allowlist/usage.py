"""Which hosts the work in a window used, or tried to."""

from collections.abc import Iterable

from msgspec import Struct

from observer.agents.interface import Policies
from observer.allowlist import coverage, outside, tally
from observer.allowlist.coverage import Coverage
from observer.allowlist.outside import Outside
from observer.allowlist.use import Place, Use
from observer.events.event import Event
from observer.ingest.snapshot import Snapshot
from observer.window import Window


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
        cure = self.policies.agent.words.how_to_capture
        if self.blind:
            cause = "; ".join(self.blind)
            return cause if self.coverage.share else f"{cause}. {cure}"
        if self.coverage.share is None:
            if not self.policies[None].enabled:
                name = self.policies.agent.name
                cure = f"`observer init --agent {name}` turns the sandbox on. {cure}"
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
    if events is None:
        found = tally.of_window(snapshot, policies.agent.name)
    else:
        found = tally.of_events(snapshot, events)
    usage = Usage(
        snapshot.request.window,
        found.uses,
        found.mentions,
        coverage.measure(snapshot, policies.agent, work=found.work),
        outside.measure(snapshot, policies),
        snapshot.blind,
        snapshot.shortcomings,
        policies,
    )
    _distrust_silent_approvals(usage, found.unnamed)
    return usage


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
