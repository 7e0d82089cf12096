"""List the commands that ran outside the sandbox, each retry with the denial before it."""

import posixpath

from msgspec import Struct

from collectors import shell
from collectors.endpoints import split_endpoint
from collectors.records import RETRY, Command, Sighting, Span
from observer.store import queries
from observer.store.queries import Scope
from observer.store.store import Store

LISTED = 100
# How long before a retry its denial can be, when they share something and when they do not.
RELATED, ADJACENT = 1800, 120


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
    program = shell.program_for(text) if denials else None
    for related in (
        lambda denial: denial.command == text,
        lambda denial: denial.target and _name(denial) in text.lower(),
        lambda denial: program and denial.process == program,
        lambda denial: retry.start - (denial.time or 0) < ADJACENT,
    ):
        if found := next(filter(related, denials), None):
            return found
    return None


def _name(denial: Sighting) -> str:
    target = (denial.target or "").lower().rstrip("/")
    return split_endpoint(target)[0] if denial.kind == "network" else posixpath.basename(target)
