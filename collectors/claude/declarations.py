"""In auto mode a command reaches only listed hosts, and those that its call declares."""

from typing import Any

from collectors.caching import pattern
from collectors.claude.rows import NOTHING, Row
from collectors.endpoints import normalise
from collectors.records import Batch, Capture, Command, Sighting
from collectors.redact import redact_host

SOURCE = "claude"
ENTRY = r"(?:\*\.)?[\w.:\[\]-]{1,260}"


def targets(declared: Any) -> list[str]:
    """The client refuses a call with any other entry, which could be a URL with a secret in it."""
    if not isinstance(declared, list):
        return []
    entries = (entry for entry in declared if isinstance(entry, str))
    return [normalise(redact_host(entry)) for entry in entries if pattern(ENTRY).fullmatch(entry)]


def ran_in_auto_mode(row: Row, command: Command) -> bool:
    """The service's check shows it where the prompt does not: in a subagent, or after a switch."""
    was_checked = row.server_classifier_context != NOTHING
    return bool(row.sandboxed) and (was_checked or command.mode == "auto")


def add(batch: Batch, command: Command, declared: list[str]) -> None:
    """The capture sets the command apart from one whose declarations were never read."""
    batch.captures.append(Capture(command.call, "declarations", command.start, command.start))
    for target in declared:
        sighting = Sighting(
            SOURCE, f"{command.start}:{command.call}:declared:{target}", command.start,
            "transcript", "network", "announced", "declaration", target,
            reason="declared by the command", verdict="allowed", proof="transcript",
            session=command.session, call=command.call, command=command.text,
            directory=command.project,
        )  # fmt: skip
        batch.sightings.append(sighting)
