"""Ways out of the sandbox."""

import os
import shutil
from collections.abc import Iterator

from collectors import shell
from observer.doctor.registry import Context, Problem, Severity, rule
from observer.policy import commands, keys
from observer.policy.keys import fragment
from observer.policy.model import Entry, Policy

WEAKER = {
    "sandbox.enableWeakerNestedSandbox": "exposes the host's /proc to commands",
    "sandbox.enableWeakerNetworkIsolation": "opens a route for data to leak through trustd",
    "sandbox.allowNestedUserNamespaces": "exposes more of the kernel to commands",
    "sandbox.allowAppleEvents": "lets commands drive other applications",
    "sandbox.network.allowAllUnixSockets": "opens every Unix socket, Docker's too",
    "sandbox.filesystem.disabled": "switches off all file isolation",
}
HELPERS = {"bwrap": "bubblewrap", "socat": "socat"}


def helper_path(policy: Policy, name: str) -> str | None:
    entry = policy.setting(f"sandbox.{name}Path")
    chosen = (
        entry.value
        if entry and isinstance(entry.value, str) and os.path.isabs(entry.value)
        else name
    )
    return shutil.which(chosen.replace("\0", ""))


@rule("missing-dependency", "warning")
def missing_dependency(context: Context) -> Iterator[Problem]:
    """On Linux the sandbox needs bwrap and socat. Without them, commands run unsandboxed."""
    policy = context.policy
    missing = [name for name in HELPERS if not helper_path(policy, name)]
    if missing and policy.enabled and context.platform == "linux":
        strict = policy.flag("sandbox.failIfUnavailable")
        effect = "the client refuses to start" if strict else "commands run unsandboxed"
        # A repository's or an organisation's file may be linted where it is not used.
        here = context.look or any(file.scope == "user" for file in context.files)
        yield Problem(
            policy.setting("sandbox.enabled"),
            f"{' and '.join(missing)} is not on PATH, so {effect}.",
            f"Install {' and '.join(HELPERS[name] for name in missing)}, and fail closed:",
            fragment("sandbox.failIfUnavailable", True),
            None if here else "info",
        )


def can_never_match(entry: Entry) -> str | None:
    script = shell.parse(entry.value)
    if len(script.parts) > 1:
        return "each part of a command is matched on its own"
    return commands.confining(script) if script.understood else None


@rule("bare-exclusion", "warning")
def bare_exclusion(context: Context) -> Iterator[Problem]:
    """An exclusion with no `*` matches only the command with no further arguments."""
    listed = context.policy.entries(keys.EXCLUDED)
    patterns = {entry.value for entry in listed}
    for entry in listed:
        text = entry.value
        if "*" in text or patterns & {f"{text} *", f"{text}:*"} or can_never_match(entry):
            continue
        message = (
            f'"{text}" matches only the bare command: with arguments, it stays in the sandbox.'
        )
        if text == "git":
            message += (
                " git with -C or -c, and init or clone to another directory, stay there anyway."
            )
        # With arguments of its own, it may well be meant exactly.
        severity: Severity | None = "info" if " " in text.strip() else None
        yield Problem(
            entry,
            message,
            "To cover arguments, write:",
            fragment(keys.EXCLUDED, [f"{text} *"]),
            severity,
        )


@rule("exclusion-never-matches", "warning")
def exclusion_never_matches(context: Context) -> Iterator[Problem]:
    """The client never excludes `sudo`, `cd`, a chain or a redirection."""
    for entry in context.policy.entries(keys.EXCLUDED):
        if why := can_never_match(entry):
            yield Problem(
                entry,
                f'"{entry.value}" can never match: {why}.',
                "Remove it, or name one simple command.",
            )


@rule("escape-hatch", "info")
def escape_hatch(context: Context) -> Iterator[Problem]:
    """The model may retry a blocked command outside the sandbox."""
    key, policy = "sandbox.allowUnsandboxedCommands", context.policy
    if policy.enabled and policy.flag(key, default=True):
        message = (
            "The model may retry a command with dangerouslyDisableSandbox; under bypassPermissions"
            " nobody is asked."
        )
        yield Problem(
            policy.setting(key) or policy.setting("sandbox.enabled"),
            message,
            "To forbid it:",
            fragment(key, False),
        )


@rule("bypass-without-sandbox", "warning")
def bypass_without_sandbox(context: Context) -> Iterator[Problem]:
    """With bypassPermissions and no sandbox, nothing holds a command."""
    mode = context.policy.setting("permissions.defaultMode")
    if mode and mode.value == "bypassPermissions" and not context.policy.enabled:
        message = (
            "bypassPermissions is the default and the sandbox is off, so nothing holds a command."
        )
        yield Problem(mode, message, "Switch the sandbox on:", fragment("sandbox.enabled", True))


@rule("weaker-isolation", "info")
def weaker_isolation(context: Context) -> Iterator[Problem]:
    """A switch that trades isolation for compatibility is on."""
    for key, effect in WEAKER.items():
        if (entry := context.policy.setting(key)) and entry.value:
            yield Problem(
                entry, f"{entry.path[-1]} {effect}.", "Remove it, unless a tool needs it."
            )
