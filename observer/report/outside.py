"""List the commands that ran outside the sandbox, each retry with the denial before it."""

import heapq
import re

from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.paths import home_of
from collectors.records import RETRY, Command, Sighting
from collectors.work import same_work
from observer.ingest.snapshot import Snapshot

LISTED = 100


class Unsandboxed(Struct, frozen=True):
    command: Command
    denial: Sighting | None
    agent: str | None


def unsandboxed(snapshot: Snapshot) -> list[Unsandboxed]:
    """The latest of them, retries first."""
    found = snapshot.commands(("unsandboxed",))
    listed = heapq.nlargest(LISTED, found, key=lambda c: (c.why == RETRY, c.start))
    agent_of = snapshot.records.agent_of
    return [Unsandboxed(c, _denial_before(snapshot, c), agent_of(c.session)) for c in listed]


def _denial_before(snapshot: Snapshot, retry: Command) -> Sighting | None:
    denials = snapshot.records.denials_before(retry) if retry.why == RETRY else []
    same = (denial for denial in denials if same_work(denial.command, retry.text))
    named = (denial for denial in denials if _names(retry.text or "", denial))
    return next(same, None) or next(named, None)


def _names(command: str, denial: Sighting) -> bool:
    """Whether a command names what was denied: the host, or the path from its home on."""
    name = (denial.target or "").rstrip("/")
    if denial.kind == "network":
        name = split_endpoint(name)[0]
    name = name.removeprefix(home_of(name) or "")
    return bool(name and re.search(rf"{re.escape(name)}(?![\w.-])", command, re.IGNORECASE))
