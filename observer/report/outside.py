"""List the commands that ran outside the sandbox, each retry with the denial before it."""

import re

from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.paths import home_of
from collectors.records import RETRY, Command, Sighting, Span
from collectors.work import same_work
from observer.store import queries
from observer.store.queries import Scope
from observer.store.store import Store

LISTED = 100
# How long before a retry its denial can be.
RELATED = 1800


class Outing(Struct, frozen=True):
    command: Command
    denial: Sighting | None


def outings(store: Store, span: Span, scope: Scope) -> list[Outing]:
    """The latest of them, retries first."""
    found = queries.commands(store, span, "sandboxing = 'unsandboxed'")
    found = [command for command in found if scope.includes(command.session, command.project)]
    found.sort(key=lambda command: (command.why != RETRY, -command.start))
    return [
        Outing(command, _denial_before(store, command) if command.why == RETRY else None)
        for command in found[:LISTED]
    ]


def _denial_before(store: Store, retry: Command) -> Sighting | None:
    span = Span(retry.start - RELATED, retry.start + 0.001)
    same = "verdict = 'denied' AND route = 'transcript' AND session = ?"
    denials = list(queries.sightings(store, "claude", span, same, (retry.session,)))[::-1]
    text = retry.text or ""
    for related in (
        lambda denial: same_work(denial.command, text),
        lambda denial: _names(text, denial),
    ):
        if found := next(filter(related, denials), None):
            return found
    return None


def _names(command: str, denial: Sighting) -> bool:
    """Whether a command names what was denied: the host, or the path from its home on."""
    name = (denial.target or "").rstrip("/")
    if denial.kind == "network":
        name = split_endpoint(name)[0]
    name = name.removeprefix(home_of(name) or "")
    return bool(name and re.search(rf"{re.escape(name)}(?![\w.-])", command, re.IGNORECASE))
