"""Which entries of the settings the work in a window made use of."""

from collections.abc import Iterator, Sequence

from collectors import shell
from collectors.records import Command
from observer.agents.settings import Entry, HostList
from observer.allowlist.usage import Usage
from observer.grants import patterns
from observer.ingest.snapshot import Snapshot

# Commands that left the sandbox, or may have.
OUTSIDE = ("unsandboxed", "unknown")


def idle_hosts(entries: Sequence[Entry], usage: Usage) -> list[Entry]:
    """Those with no use on record. They are unused only if the usage proves disuse."""
    listed = HostList(entries)
    used = {entry for place in usage.uses for entry in listed.all_matches(*place)}
    return [entry for entry in entries if entry not in used]


def matching_commands(
    snapshot: Snapshot, pattern: str, sandboxing: Sequence[str]
) -> Iterator[Command]:
    """Past commands with a part that an exclusion surely matches."""
    for command in snapshot.records.commands(
        snapshot.span, sandboxing, patterns.words_of([pattern])
    ):
        if any(patterns.excludes(pattern, p) for p in shell.parse(command.text or "").parts):
            yield command


def may_have_left_by(snapshot: Snapshot, pattern: str, outside: Sequence[str] = OUTSIDE) -> bool:
    if any(matching_commands(snapshot, pattern, outside)):
        return True
    found = snapshot.records.commands(snapshot.span, outside, patterns.words_of([pattern]))
    return any(patterns.is_unsettled(pattern, command.text) for command in found)


def idle_exclusions(entries: Sequence[Entry], snapshot: Snapshot, usage: Usage) -> list[Entry]:
    """Those that no command left the sandbox by. None is called so on incomplete evidence."""
    if usage.shortcomings or not usage.coverage.is_enough:
        return []
    return [entry for entry in entries if not may_have_left_by(snapshot, entry.value)]


def programs_in_use(programs: Sequence[str], snapshot: Snapshot) -> list[str]:
    used = set()
    for command in snapshot.commands(words=programs):
        used |= {part.program for part in shell.parse(command.text or "").parts} & set(programs)
    return [program for program in programs if program in used]
