"""Ways out of the sandbox."""

from collections.abc import Iterator

from observer.agents.claude import commands, keys
from observer.agents.claude.commands import can_never_match
from observer.agents.claude.keys import KEYS, fragment
from observer.agents.claude.lint.context import Context, rule
from observer.agents.claude.standing import HELPERS, missing_helpers, without_helpers
from observer.agents.lint import Problem, Severity

WEAKER = {
    "sandbox.enableWeakerNestedSandbox": "exposes the host's /proc to commands",
    "sandbox.enableWeakerNetworkIsolation": "opens a route for data to leak through trustd",
    "sandbox.allowNestedUserNamespaces": "exposes more of the kernel to commands",
    "sandbox.allowAppleEvents": "lets commands drive other applications",
    "sandbox.network.allowAllUnixSockets": "opens every Unix socket, Docker's too",
    "sandbox.filesystem.disabled": "switches off all file isolation",
}


@rule("missing-dependency", "warning")
def missing_dependency(context: Context) -> Iterator[Problem]:
    """On Linux the sandbox needs bwrap and socat. Without them, commands run unsandboxed."""
    policy = context.policy
    if policy.enabled and (why := without_helpers(policy)):
        packages = " and ".join(HELPERS[name] for name in missing_helpers(policy))
        # A repository's or an organisation's file may be linted where it is not used.
        here = context.in_use or any(file.scope == "user" for file in context.files)
        yield Problem(
            policy.switch,
            f"{why}.",
            f"Install {packages}, and fail closed:",
            fragment("sandbox.failIfUnavailable", True),
            None if here else "info",
        )


@rule("excludes-everything", "error")
def excludes_everything(context: Context) -> Iterator[Problem]:
    """An exclusion such as `*` takes every simple command out of the sandbox."""
    for entry in filter(commands.matches_everything, commands.exclusions(context.policy)):
        message = f'"{entry.value}" matches any program, so commands run unsandboxed.'
        yield Problem(entry, message, "Name the programs that cannot work in the sandbox.")


@rule("exclusion-frees-whole-call", "warning")
def exclusion_frees_whole_call(context: Context) -> Iterator[Problem]:
    """Before 2.1.277, one excluded part takes a whole pipe or chain out of the sandbox."""
    if context.older_than("2.1.277"):
        for entry in commands.exclusions(context.policy):
            message = (
                f'With client {context.version}, a part that matches "{entry.value}" takes the'
                " whole call out of the sandbox, whatever else it runs."
            )
            yield Problem(entry, message, "Upgrade Claude Code to 2.1.277 or later.")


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
    key, policy = keys.ESCAPE_HATCH, context.policy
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
        applies = KEYS[key].platform in (None, context.platform)
        if applies and (entry := context.policy.setting(key)) and entry.value:
            yield Problem(
                entry, f"{entry.path[-1]} {effect}.", "Remove it, unless a tool needs it."
            )
