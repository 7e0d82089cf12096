"""Where what really happened differs from what the settings say."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.records import EXCLUDED, OFF
from observer.agents.interface import Policy
from observer.agents.lint import Problem, Rules
from observer.agents.settings import TRUSTED, Entry, Ruling, SettingsFile
from observer.allowlist import coverage, disuse
from observer.allowlist.usage import Usage
from observer.events import reading
from observer.grants.types import Host
from observer.ingest.request import Scope
from observer.ingest.snapshot import Snapshot
from observer.terminal import plural
from observer.window import FOREVER

# A running client takes a moment to load changed settings.
RELOAD = 3
BEFORE = " That was before the settings last changed."


class History(Struct):
    """`actual` is what the client enforces; `policy`, what it would once dropped files load."""

    actual: Policy
    policy: Policy
    project: Path
    snapshot: Snapshot
    usage: Usage


RULES = Rules[History]()
rule = RULES.rule


def _in_force_since(files: Iterable[SettingsFile]) -> float:
    changes = [0.0]
    for file in files:
        with suppress(OSError):
            changes.append(file.path.stat().st_mtime + RELOAD)
    return max(changes)


@rule("ran-unsandboxed", "warning")
def ran_unsandboxed(context: History) -> Iterator[Problem]:
    """The sandbox is enabled, yet commands ran outside it that nothing excludes."""
    enabled = context.policy.switch
    if not (enabled and enabled.value):
        return
    policies, since = context.usage.policies, _in_force_since(context.policy.files)
    # By whether they ran under today's settings: how many there were, and the last one's project.
    found: dict[bool, tuple[int, str | None]] = {}
    for command in context.snapshot.commands(("unsandboxed",)):
        current = command.start > since
        unexplained = command.why == EXCLUDED and not policies[command.project].exclusions
        if command.why == OFF or (current and unexplained):
            found[current] = found.get(current, (0, None))[0] + 1, command.project
    if found:
        current = max(found)
        count, project = found[current]
        setting = policies.agent.words.fail_closed or None
        yield Problem(
            enabled,
            f"The sandbox is enabled, yet {plural(count, 'command')} ran unsandboxed, the"
            f" last in {project}.{'' if current else BEFORE}",
            f"Run `observer doctor` in that project{', and fail closed:' if setting else '.'}",
            setting,
            None if current else "info",
        )


@rule("exclusion-ineffective", "warning")
def exclusion_ineffective(context: History) -> Iterator[Problem]:
    """Commands that an exclusion names ran in the sandbox, and none ever left it."""
    snapshot = context.snapshot
    for entry in context.policy.exclusions:
        if not context.policy.can_match(entry) or disuse.may_have_left_by(
            snapshot, entry.value, ["unsandboxed"]
        ):
            continue
        # A bare entry was surely meant for the command's arguments too.
        meant = entry.value if "*" in entry.value else f"{entry.value} *"
        inside = disuse.matching_commands(snapshot, meant, ["sandboxed"])
        if not (last := max(inside, key=lambda command: command.start, default=None)):
            continue
        placed = context.policy.place(last.text or "")
        cause = placed.why
        if placed.leaves:
            cause = "it matches, so the cause is unknown; a forced sandbox is one"
        earlier = (last.end or last.start) < _in_force_since([entry.file])
        yield Problem(
            entry,
            f'"{entry.value}" never took effect: `{last.text}` ran in the sandbox'
            f" ({cause}).{BEFORE * earlier}",
            "`observer explain command` tells whether a command would leave the sandbox.",
            severity="info" if earlier else None,
        )


@rule("reached-despite-strict", "error")
def reached_despite_strict(context: History) -> Iterator[Problem]:
    """A host that the strict allowlist refuses was reached."""
    if not context.actual.strict:
        return
    since, reported = _in_force_since(context.policy.files), set()
    for event in reading.merged(context.snapshot, "allowed"):
        if (event.last or 0) <= since or event.target in reported:
            continue
        ruling = context.usage.policies[event.project].judge_host(
            *split_endpoint(event.target or "")
        )
        if ruling.verdict == "deny":
            reported.add(event.target)
            # A rule that we cannot see, as in --settings, may have allowed it.
            by_rule = event.cause == "listed"
            yield Problem(
                ruling.entry,
                f"{event.target} was reached despite the strict allowlist, by `{event.command}`.",
                "Look for a --settings file that allows it."
                if by_rule
                else "Restart that session: it does not enforce these settings.",
                severity="warning" if by_rule else None,
            )


@rule("denial-persists", "warning")
def denial_persists(context: History) -> Iterator[Problem]:
    """Something was still refused after the setting that allows it was saved."""
    reported: set[Entry] = set()
    earliest = min((_in_force_since([file]) for file in context.policy.files), default=FOREVER)
    for event in reading.in_scope(context.snapshot, reading.merged(context.snapshot)):
        if not event.target or (event.time or 0) <= earliest:
            continue
        policy, ruling = context.usage.policies[event.project], Ruling("deny", "")
        if event.by_proxy:
            ruling = policy.judge_host(*split_endpoint(event.target))
        elif event.kind == "file-write" and event.target.startswith("/"):
            ruling = policy.judge_path(event.target, writing=True)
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
def unused_grant(context: History) -> Iterator[Problem]:
    """A host or an exclusion had no use in three or more days of work. A host needs verdicts."""
    snapshot, usage, agent = context.snapshot, context.usage, context.usage.policies.agent
    idle = disuse.idle_exclusions(context.policy.exclusions, snapshot, usage)
    if usage.proves_disuse:
        # The other entries come of rules about the agent's own tools.
        key = agent.grants.key_of(Host)
        idle += disuse.idle_hosts([e for e in context.policy.listed_hosts if key in e.key], usage)
    # A project's entries can be judged only by work in it.
    if (
        idle
        and not coverage.measure(snapshot, agent, Scope(project=str(context.project))).is_enough
    ):
        idle = [entry for entry in idle if entry.file.scope in TRUSTED]
    for entry in idle:
        yield Problem(
            entry,
            f'"{entry.value}" was never used {usage.window.phrase}.',
            "Remove it, unless rare work needs it.",
        )
