"""Which entries of the settings the work in a window made use of."""

from collections.abc import Iterator, Sequence

from collectors import shell
from collectors.records import Span
from collectors.redact import redact_command
from observer.allowlist.usage import Usage
from observer.look import Look
from observer.policy import commands
from observer.policy.model import Entry, HostList
from observer.policy.rules import first_word
from observer.store import queries

# Commands that left the sandbox, or may have.
OUTSIDE = ("unsandboxed", "unknown")


def idle_hosts(entries: Sequence[Entry], usage: Usage) -> list[Entry]:
    """Those with no use on record. They are unused only if the coverage sees listed hosts."""
    listed = HostList(entries)
    used = {entry for place in usage.uses for entry in listed.all_matches(*place)}
    return [entry for entry in entries if entry not in used]


def matching_commands(
    look: Look, entry: Entry, span: Span, sandboxing: Sequence[str]
) -> Iterator[str]:
    """Past commands with a part that an exclusion matches."""
    # Stored commands are redacted, so the pattern has to be as well.
    pattern = redact_command(entry.value)
    word = first_word(pattern)
    for text in queries.command_texts(look.store, span, word, sandboxing):
        if any(commands.excludes(pattern, part) for part in shell.parse(text).parts):
            yield text


def idle_exclusions(entries: Sequence[Entry], look: Look) -> list[Entry]:
    """Those that no command left the sandbox by. None is called so on incomplete evidence."""
    span = look.request.window.span
    counts = queries.command_counts(look.store, span) if entries else {}
    if look.shortcomings or not counts.get("sandboxed"):
        return []
    if queries.commands(look.store, span, "text IS NULL AND sandboxing IN (?, ?)", OUTSIDE):
        return []
    return [e for e in entries if not any(matching_commands(look, e, span, OUTSIDE))]
