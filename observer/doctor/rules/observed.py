"""Where what really happened differs from what the settings say."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from collectors.claude.debuglines import BY_RULE
from collectors.endpoints import split_endpoint
from collectors.records import EXCLUDED, OFF, Span
from observer.allowlist import grants
from observer.doctor.registry import Context, Problem, rule
from observer.doctor.rules.escapes import can_never_match
from observer.policy import commands, filesystem, keys
from observer.policy.files import SettingsFile
from observer.policy.keys import fragment
from observer.policy.model import Entry, Ruling
from observer.store import queries
from observer.terminal import plural
from observer.window import FOREVER

# A running client takes a moment to load changed settings.
RELOAD = 3
BEFORE = " That was before the settings last changed."


def _in_force_since(files: Iterable[SettingsFile]) -> float:
    changes = [0.0]
    for file in files:
        with suppress(OSError):
            changes.append(file.path.stat().st_mtime + RELOAD)
    return max(changes)


@rule("ran-unsandboxed", "warning")
def ran_unsandboxed(context: Context) -> Iterator[Problem]:
    """The sandbox is enabled, yet commands ran outside it that nothing excludes."""
    enabled = context.policy.setting("sandbox.enabled")
    if not (context.look and context.usage and enabled and enabled.value):
        return
    policies, span = context.usage.policies, context.look.request.window.span
    since = _in_force_since(context.files)
    found = [
        command
        for command in queries.commands(
            context.look.store,
            span,
            "sandboxing = 'unsandboxed' AND why IN (?, ?)",
            (OFF, EXCLUDED),
        )
        if command.why == OFF
        or (command.start > since and not commands.exclusions(policies[command.project]))
    ]
    if latest := [command for command in found if command.start > since] or found:
        current = latest[-1].start > since
        yield Problem(
            enabled,
            f"The sandbox is enabled, yet {plural(len(latest), 'command')} ran unsandboxed, the"
            f" last in {latest[-1].project}.{'' if current else BEFORE}",
            "Run `observer doctor` in that project, and fail closed:",
            fragment("sandbox.failIfUnavailable", True),
            None if current else "info",
        )


@rule("exclusion-ineffective", "warning")
def exclusion_ineffective(context: Context) -> Iterator[Problem]:
    """Commands that an exclusion names ran in the sandbox, and none ever left it."""
    if not context.look:
        return
    span = context.look.request.window.span
    for entry in commands.exclusions(context.policy):
        if can_never_match(entry) or any(
            grants.matching_commands(context.look, entry, span, ["unsandboxed"])
        ):
            continue
        # A bare entry was surely meant for the command's arguments too.
        meant = entry if "*" in entry.value else entry.with_value(f"{entry.value} *")
        recent = Span(max(span.start, _in_force_since([entry.file])), FOREVER)
        for stretch in (recent, span):
            if text := next(
                grants.matching_commands(context.look, meant, stretch, ["sandboxed"]), None
            ):
                placed = commands.place(context.policy, text)
                cause = (
                    "it matches, so the cause is unknown; a forced sandbox is one"
                    if placed.leaves
                    else placed.why
                )
                yield Problem(
                    entry,
                    f'"{entry.value}" never took effect: `{text}` ran in the sandbox'
                    f" ({cause}).{BEFORE * (stretch is span)}",
                    "`observer explain command` tells whether a command would leave the sandbox.",
                    severity="info" if stretch is span else None,
                )
                break


@rule("reached-despite-strict", "error")
def reached_despite_strict(context: Context) -> Iterator[Problem]:
    """A host that the strict allowlist refuses was reached."""
    if not (context.usage and context.actual.strict):
        return
    since, reported = _in_force_since(context.files), set()
    for event in context.events:
        if event.verdict != "allowed" or (event.time or 0) <= since or event.target in reported:
            continue
        ruling = context.usage.policies[event.project].judge_host(
            *split_endpoint(event.target or "")
        )
        if ruling.verdict == "deny":
            reported.add(event.target)
            # A rule that we cannot see, as in --settings, may have allowed it.
            by_rule = event.reason == BY_RULE
            yield Problem(
                ruling.entry,
                f"{event.target} was reached despite the strict allowlist, by `{event.command}`.",
                "Look for a --settings file that allows it."
                if by_rule
                else "Restart that session: it does not enforce these settings.",
                severity="warning" if by_rule else None,
            )


@rule("denial-persists", "warning")
def denial_persists(context: Context) -> Iterator[Problem]:
    """Something was still refused after the setting that allows it was saved."""
    reported: set[Entry] = set()
    earliest = min((_in_force_since([file]) for file in context.files), default=FOREVER)
    for event in context.events:
        if event.verdict != "denied" or not event.target or (event.time or 0) <= earliest:
            continue
        assert context.usage is not None
        policy, ruling = context.usage.policies[event.project], Ruling("deny", "")
        if event.operation == "network-outbound" and not event.pid:
            ruling = policy.judge_host(*split_endpoint(event.target))
        elif event.kind == "file-write" and event.target.startswith("/"):
            ruling = filesystem.judge_write(policy, event.target)
        entry = ruling.entry if ruling.verdict == "allow" else None
        if entry and entry not in reported and (event.time or 0) > _in_force_since([entry.file]):
            reported.add(entry)
            message = f"{event.target} was still refused after this allowed it ({event.reason})."
            yield Problem(
                entry,
                message,
                "Restart the session. If it persists, MDM or --settings overrides this.",
            )


@rule("unused-grant", "info")
def unused_grant(context: Context) -> Iterator[Problem]:
    """A host or an exclusion had no use in three or more days of work. A host needs verdicts."""
    look, usage = context.look, context.usage
    if not (look and usage):
        return
    idle = grants.idle_exclusions(commands.exclusions(context.policy), look)
    if usage.proves_disuse:
        idle += grants.idle_hosts(context.policy.entries(keys.ALLOWED), usage)
    # A project's entries can be judged only by work in it.
    if idle and not grants.has_enough_history(look, queries.Scope(project=str(context.project))):
        idle = [entry for entry in idle if entry.file.scope in keys.TRUSTED]
    for entry in idle:
        yield Problem(
            entry,
            f'"{entry.value}" was never used {usage.window.phrase}.',
            "Remove it, unless rare work needs it.",
        )


@rule("violations-ignored", "warning")
def violations_ignored(context: Context) -> Iterator[Problem]:
    """`ignoreViolations` keeps denials out of transcripts, and so out of reports."""
    for entry in context.policy.settings("sandbox.ignoreViolations"):
        if hidden := [name for names in entry.value.values() for name in names]:
            message = (
                "ignoreViolations hides the evidence of denials that match"
                f" {', '.join(hidden[:5])}."
            )
            yield Problem(
                entry,
                message,
                "Remove it. An [[ignore]] in observer's config.toml hides noise and keeps the"
                " record.",
            )
