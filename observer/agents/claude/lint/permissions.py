"""Permission rules."""

import re
from collections.abc import Iterator

from observer import locations
from observer.agents.claude import filesystem
from observer.agents.claude.keys import fragment
from observer.agents.claude.lint.context import Context, rule
from observer.agents.claude.permissions import Rule, parse_rule
from observer.agents.lint import Problem
from observer.agents.settings import (
    Entry,
)
from observer.grants.patterns import command_matches

EFFECTS = ("deny", "ask", "allow")
# The tool whose rules the client consults for each of these.
CONSULTED = {"Write": "Edit", "MultiEdit": "Edit", "NotebookEdit": "Edit", "Glob": "Read"}
SYSTEM_ROOT = re.compile(
    r"/(?:Users|Volumes|home|root|etc|tmp|var|usr|opt|private|mnt|Library|run)(?:/|$)"
)


def _rules(
    context: Context, *tools: str, effects: tuple[str, ...] = EFFECTS
) -> Iterator[tuple[Rule, str, Entry]]:
    """Those that have an argument, with it."""
    for effect in effects:
        for found, entry in context.policy.rules(effect, *tools):
            if found.argument:
                yield found, found.argument, entry


@rule("rule-syntax", "warning")
def rule_syntax(context: Context) -> Iterator[Problem]:
    """A permission rule is malformed, and the client skips it."""
    for entry in (
        entry for effect in EFFECTS for entry in context.policy.entries(f"permissions.{effect}")
    ):
        found = parse_rule(entry.value)
        lead = f"The client skips {entry.value!r}"
        if found is None:
            yield Problem(
                entry, f"{lead}: it is not Tool or Tool(pattern).", "Check its parentheses."
            )
        elif found.tool[0].islower() and not found.tool.startswith("mcp__"):
            mended = entry.value[0].upper() + entry.value[1:]
            yield Problem(
                entry,
                f"{lead}: tool names are capitalised.",
                "Write:",
                fragment(entry.key, [mended]),
            )
        elif found.tool == "WebFetch" and found.argument not in (None, "*") and not found.domain:
            yield Problem(
                entry, f"{lead}: WebFetch takes a domain.", "Write WebFetch(domain:host)."
            )


@rule("inert-file-rule", "warning")
def inert_file_rule(context: Context) -> Iterator[Problem]:
    """Only `Read(path)` and `Edit(path)` are consulted for files: not `Write` or `Glob`."""
    for found, path, entry in _rules(context, *CONSULTED):
        mended = f"{CONSULTED[found.tool]}({path})"
        covered = any(other.value == mended for other in context.policy.entries(entry.key))
        if path not in ("*", "**"):
            message = (
                f"{entry.value} has no effect: only Read and Edit rules are consulted for files."
            )
            if covered:
                yield Problem(entry, message, f"Remove it: {mended} is there too.", severity="info")
            else:
                yield Problem(entry, message, "Write:", fragment(entry.key, [mended]))


@rule("colon-star-in-middle", "warning")
def colon_star_in_middle(context: Context) -> Iterator[Problem]:
    """`:*` works only at the end. Anywhere else, the colon is literal."""
    for _, pattern, entry in _rules(context, "Bash"):
        if re.search(r"^[^\s:]+(?: [\w-]+)*:\*.", pattern):
            mended = f"Bash({pattern.replace(':*', ' *', 1)})"
            message = f"In {entry.value} the colon is literal: `:*` works only at the end."
            yield Problem(entry, message, "Write:", fragment(entry.key, [mended]))


@rule("wildcard-before-subcommand", "warning")
def wildcard_before_subcommand(context: Context) -> Iterator[Problem]:
    """In an allow rule, a `*` before the subcommand also allows any options and subcommands."""
    for _, pattern, entry in _rules(context, "Bash", effects=("allow",)):
        if re.match(r"(?:\S+ )?\* +[^\s*]", pattern):
            message = (
                f"In {entry.value} the * before the subcommand also matches options that run other"
                " programs."
            )
            yield Problem(entry, message, "Name the subcommand first, and put the * after it.")


@rule("single-slash-path", "warning")
def single_slash_path(context: Context) -> Iterator[Problem]:
    """In a rule, `/p` is relative to the settings file. An absolute path is `//p`."""
    for found, path, entry in _rules(context, "Read", "Edit"):
        # In a project's file, `/**` is a fair way to say "anywhere in the project".
        anywhere = path.startswith("/**") and entry.file.scope in ("user", "managed")
        if anywhere or SYSTEM_ROOT.match(path):
            meant = locations.abbreviate(filesystem.resolve_rule(path, entry, context.project))
            message = (
                f"With one slash, {entry.value} is relative to the settings file, and means"
                f" {meant}."
            )
            yield Problem(
                entry, message, "Write two:", fragment(entry.key, [f"{found.tool}(/{path})"])
            )


@rule("allow-shadowed", "warning")
def allow_shadowed(context: Context) -> Iterator[Problem]:
    """A deny rule covers all that an allow rule does, and the deny wins."""
    for entry in context.policy.entries("permissions.allow"):
        if not (allowed := parse_rule(entry.value)):
            continue
        for denied, denial in context.policy.rules("deny", allowed.tool):
            if _includes(denied, allowed):
                message = (
                    f"{entry.value} never applies: {denial.value} in {denial.file.name} denies it"
                    " first."
                )
                yield Problem(entry, message, "Remove the allow, or narrow the deny.")
                break


def _includes(wide: Rule, narrow: Rule) -> bool:
    if wide.argument in (None, "*", narrow.argument):
        return True
    if not wide.argument or not narrow.argument:
        return False
    if wide.tool == "Bash":
        # The allow's wildcards stand for themselves, so only a wildcard of the deny takes them in.
        return command_matches(wide.argument, re.sub(r":\*$", " *", narrow.argument))
    return wide.argument.endswith("/**") and narrow.argument.startswith(wide.argument[:-2])
