"""Files that the client drops or ignores, and a sandbox that is not switched on."""

from collections import Counter
from collections.abc import Iterator

from observer.agents.claude import keys, profile
from observer.agents.claude.files import load
from observer.agents.claude.keys import fragment
from observer.agents.claude.lint.context import Context, at, rule
from observer.agents.claude.text import positions
from observer.agents.lint import Problem
from observer.agents.settings import (
    MISSING,
)

DROPPED = "The client drops the whole file, its sandbox block and deny rules included."


@rule("unreadable-file", "error")
def unreadable_file(context: Context) -> Iterator[Problem]:
    """A settings file cannot be read."""
    for file in context.files:
        if file.unreadable:
            yield Problem(
                at(file), f"It cannot be read: {file.unreadable}.", "Make it a readable file."
            )


@rule("invalid-json", "error")
def invalid_json(context: Context) -> Iterator[Problem]:
    """The file is not strict JSON: comments and trailing commas count, a BOM does not."""
    for file in context.files:
        effect = "The client refuses to start." if file.scope == "managed" else DROPPED
        for fault in file.faults:
            if not fault.path:
                message = f"Line {fault.line} has {fault.message}. {effect}"
                yield Problem(
                    at(file), message, "Mend the syntax: no comments, no trailing commas."
                )


@rule("wrong-type", "error")
def wrong_type(context: Context) -> Iterator[Problem]:
    """A value has the wrong type or is null. Under most keys, the client drops the whole file."""
    for file in context.files:
        effect = "The client does not take it as written." if file.scope == "managed" else DROPPED
        for fault in file.faults:
            if fault.path and fault.path[0] != "hooks":
                fix = "Remove the key." if fault.message.endswith("null") else "Correct the value."
                yield Problem(at(file, fault.path), f"Wrong value: {fault.message}. {effect}", fix)
        for fault in file.tolerated:
            if fault.path[0] == "sandbox":
                message = f"Wrong value: {fault.message}. The client does not take it as written."
                yield Problem(at(file, fault.path), message, "Correct the value.", None, "warning")


@rule("duplicate-key", "warning")
def duplicate_key(context: Context) -> Iterator[Problem]:
    """A key is written twice, and only the last one counts."""
    for file in context.files:
        counts = Counter(path for path, _ in positions(file.raw)) if file.raw and file.data else {}
        for path, count in counts.items():
            if count > counts.get(path[:-1], 1) and path[0] in ("sandbox", "permissions", "hooks"):
                message = "It is written more than once, and only the last one counts."
                yield Problem(at(file, path), message, "Merge them into one.")


@rule("not-a-scope", "warning")
def not_a_scope(context: Context) -> Iterator[Problem]:
    """Neither `~/.claude/settings.local.json` nor a plugin's settings file is a user scope."""
    for entry in context.written("sandbox"):
        if (entry.file.path.parent / ".claude-plugin").is_dir():
            message = "A plugin's settings file is no scope, so the client ignores this block."
            yield Problem(entry, message, "Move the block to user settings.")
    if context.in_use:
        stray = load(profile.directory() / "settings.local.json", "local")
        if "sandbox" in stray.data:
            message = "This is no user scope: only sessions started in your home directory read it."
            yield Problem(at(stray, ("sandbox",)), message, "Move the block to settings.json.")


@rule("sandbox-not-enabled", "warning")
def sandbox_not_enabled(context: Context) -> Iterator[Problem]:
    """There is a sandbox block, and no scope sets `enabled`, which is off by default."""
    unset = all(file.written(keys.ENABLED) is MISSING for file in context.files)
    if unset and not context.policy.enabled:
        for entry in context.written("sandbox"):
            message = "No file that was read sets sandbox.enabled, so this block does nothing."
            yield Problem(
                entry, message, "Unless another scope does, add:", fragment("sandbox.enabled", True)
            )


@rule("sandbox-disabled", "warning")
def sandbox_disabled(context: Context) -> Iterator[Problem]:
    """The deciding scope switches the sandbox off. A project's file can, over the user's."""
    deciding = context.policy.switch
    if deciding and deciding.key == keys.PLATFORMS:
        message = f"It does not list {context.platform}, so commands here run unsandboxed."
        yield Problem(deciding, message, f'Add "{context.platform}" to it.')
    elif deciding and not deciding.value:
        on = (
            entry.file.name for entry in context.policy.settings("sandbox.enabled") if entry.value
        )
        overridden = next((f", although {name} has it on" for name in on), "")
        message = f"The sandbox is disabled here{overridden}, so no sandbox setting has any effect."
        yield Problem(deciding, message, "Switch it on:", fragment("sandbox.enabled", True))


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
