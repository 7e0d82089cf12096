"""Which entries of the settings the work in a window made use of."""

from collections.abc import Iterator, Sequence

from collectors import shell
from collectors.records import Span
from collectors.redact import redact_command
from observer.allowlist import coverage
from observer.allowlist.usage import Usage
from observer.look import Look
from observer.policy import commands
from observer.policy.model import Entry, HostList
from observer.policy.rules import first_word
from observer.store import queries

# Commands that left the sandbox, or may have.
OUTSIDE = ("unsandboxed", "unknown")
# With less work than this on record, that an entry was not used says nothing.
ENOUGH_DAYS, ENOUGH_COMMANDS = 3, 20


def is_enough(work: coverage.Coverage) -> bool:
    return len(work.days) >= ENOUGH_DAYS and work.total >= ENOUGH_COMMANDS


def has_enough_history(look: Look, scope: queries.Scope = queries.ANYWHERE) -> bool:
    return is_enough(coverage.measure(look.store, look.request.window.span, scope))


def idle_hosts(entries: Sequence[Entry], usage: Usage) -> list[Entry]:
    """Those with no use on record. They are unused only if the coverage sees listed hosts."""
    # A caller would call them unused, and so little work does not show that.
    if usage.proves_disuse and not is_enough(usage.coverage):
        return []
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
    if not entries or look.shortcomings or not has_enough_history(look):
        return []
    if queries.commands(look.store, span, "text IS NULL AND sandboxing IN (?, ?)", OUTSIDE):
        return []
    return [e for e in entries if not any(matching_commands(look, e, span, OUTSIDE))]
