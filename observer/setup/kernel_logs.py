"""Kernel logs that this user cannot read, and that would make every report UNOBSERVABLE."""

import json

from msgspec import Struct

from observer import locations
from observer.agents.drafts import Draft
from observer.ingest import health, sources
from observer.ingest.snapshot import Snapshot

LOSS = "Denials that a command does not print then go unseen."


class Unreadable(Struct, frozen=True):
    """`line` leaves them out in config.toml. There is none if the user has chosen sources there."""

    names: str
    reasons: list[str]
    line: str | None

    @property
    def choice(self) -> str:
        how = "--without-kernel-logs does that." if self.line else "Take them out of `sources`."
        return f"Reports are UNOBSERVABLE until you mend that or leave them out. {how} {LOSS}"

    @property
    def question(self) -> str:
        return f"Leave {self.names} out of every report? {LOSS}"


def unreadable(agent: str, snapshot: Snapshot) -> Unreadable | None:
    kernel = [status for status in snapshot.statuses if not status.is_agent]
    if not health.shortcomings(kernel, with_gaps=False):
        return None
    blind = [status for status in kernel if status.state == "unobservable"]
    in_use = [agent, *sources.agents_in_use(snapshot.request.config)]
    kept = [s.name for s in snapshot.statuses if s.name in in_use or s.state == "observed"]
    reasons = [f"{status.name}: {status.reason}. Remedy: {status.remedy}" for status in blind]
    is_chosen = snapshot.request.config.sources is not None
    line = None if is_chosen else f"sources = {json.dumps(kept)}"
    return Unreadable(" and ".join(status.name for status in blind), reasons, line)


def leave_out(logs: Unreadable, draft: Draft) -> None:
    if logs.line:
        draft.first_lines[locations.config_file()] = logs.line
