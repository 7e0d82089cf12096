"""Paths under `sandbox.filesystem`."""

import os
import re
import shlex
from collections.abc import Iterator

from collectors.paths import has_glob, is_protected
from observer import locations
from observer.agents.claude import filesystem, keys, profile
from observer.agents.claude.agent import AGENT
from observer.agents.claude.commands import can_never_match
from observer.agents.claude.keys import fragment
from observer.agents.claude.lint.context import Context, rule
from observer.agents.claude.lint.vetting import unsafe
from observer.agents.lint import Problem
from observer.agents.settings import (
    Entry,
)
from observer.grants.safety import danger
from observer.grants.types import Exclusion, WritePath
from observer.locations import own_paths

VARIABLE = re.compile(r"\$\{?\w+\}?")


def _entries(context: Context, *lists: str) -> list[Entry]:
    return [
        entry
        for key in lists or keys.PATH_LISTS
        for entry in context.policy.entries(key)
        if entry.value
    ]


@rule("deny-trailing-slash", "info")
def deny_trailing_slash(context: Context) -> Iterator[Problem]:
    """Before client 2.1.224, a deny with a trailing slash is not enforced. There it warns."""
    for entry in _entries(context, keys.DENY_READ, keys.DENY_WRITE):
        if entry.value.endswith("/") and entry.value.rstrip("/") not in ("", "~", "."):
            message = (
                f'Before client 2.1.224, the trailing slash keeps "{entry.value}" from being'
                " enforced."
            )
            setting = fragment(entry.key, [entry.value.rstrip("/")])
            yield Problem(
                entry,
                message,
                "Drop it:",
                setting,
                "warning" if context.older_than("2.1.224") else None,
            )


@rule("write-glob", "warning", "linux")
def write_glob(context: Context) -> Iterator[Problem]:
    """Linux skips a write entry with any wildcard but a final `/**`."""
    for entry in _entries(context, keys.ALLOW_WRITE, keys.DENY_WRITE):
        if filesystem.skipped_on_linux(entry.value):
            effect = "protects" if entry.key == keys.DENY_WRITE else "grants"
            message = f'Linux skips a write entry with a glob, so "{entry.value}" {effect} nothing.'
            yield Problem(entry, message, "List the concrete paths.")


@rule("relative-path", "warning")
def relative_path(context: Context) -> Iterator[Problem]:
    """A relative path starts from its settings file: in user settings, from `~/.claude`."""
    for entry in _entries(context):
        if entry.value.startswith(("/", "~")) or VARIABLE.match(entry.value):
            continue
        where = locations.abbreviate(filesystem.resolve(entry))
        if entry.file.scope in ("user", "managed"):
            message = (
                f'In {entry.file.scope} settings "{entry.value}" means {where}, and not the'
                " project."
            )
            yield Problem(
                entry, message, "Put it in each project's settings, or write the whole path."
            )
        elif ".." in entry.value.split("/"):
            message = f'"{entry.value}" resolves to {where}, outside the project.'
            yield Problem(entry, message, "Check that this holds for every clone.", severity="info")


@rule("absolute-path-on-old-client", "warning")
def absolute_path_on_old_client(context: Context) -> Iterator[Problem]:
    """Before client 2.1.78, one leading slash is relative to the settings file."""
    for entry in _entries(context) if context.older_than("2.1.78") else ():
        if re.match("/[^/]", entry.value):
            message = (
                f'Client {context.version} reads "{entry.value}" as relative to the settings file.'
            )
            setting = fragment(entry.key, [f"/{entry.value}"])
            fix = "Upgrade, or write two slashes:"
            yield Problem(entry, message, fix, setting)


@rule("variable-in-path", "warning")
def variable_in_path(context: Context) -> Iterator[Problem]:
    """Variables in paths are not expanded. Only `~` is."""
    for entry in _entries(context):
        if found := VARIABLE.search(entry.value):
            message = (
                f'The variable {found[0]} is not expanded, so "{entry.value}" names no real path.'
            )
            yield Problem(entry, message, "Write `~`, `.` in project settings, or the whole path.")


@rule("protected-path-granted", "warning")
def protected_path_granted(context: Context) -> Iterator[Problem]:
    """`allowWrite` cannot lift the client's built-in write protection."""
    for entry in _entries(context, keys.ALLOW_WRITE):
        if is_protected(filesystem.resolve(entry), None):
            message = (
                f'"{entry.value}" has built-in write protection, which allowWrite cannot lift.'
            )
            yield Problem(entry, message, "Remove it, and make such changes outside the sandbox.")


@rule("absent-grant", "warning", "linux")
def absent_grant(context: Context) -> Iterator[Problem]:
    """On Linux a write grant does nothing until its path exists. For a named file, it informs."""
    for entry in _entries(context, keys.ALLOW_WRITE):
        path = filesystem.resolve(entry).removesuffix("/**")
        is_void = has_glob(path) or VARIABLE.search(entry.value) or is_protected(path, None)
        if is_void or os.path.exists(path):
            continue
        message = f'"{entry.value}" does not exist, so on Linux its grant does nothing.'
        fix = f"Make the directory (mkdir -p {shlex.quote(path)}), or remove the entry."
        if danger(WritePath(path), [AGENT.profile()]):
            fix = "Remove the entry: it would not be safe once the path exists."
        # A file that was named may be meant for another machine.
        is_ours = context.in_use or entry.file.path.parent == profile.directory()
        yield Problem(entry, message, fix, severity=None if is_ours else "info")


@rule("real-cache-granted", "info")
def real_cache_granted(context: Context) -> Iterator[Problem]:
    """Commands can write a cache whose content the user's own builds run with no sandbox."""
    for entry in _entries(context, keys.ALLOW_WRITE):
        found = danger(WritePath(filesystem.resolve(entry)), [AGENT.profile()])
        if found and found.kind == "cache":
            message = f'Commands can write "{entry.value}": {found.why}.'
            fix = "Remove it, and let `observer init` give them caches of their own."
            yield Problem(entry, message, fix)


@rule("dangerous-write-grant", "warning")
def dangerous_write_grant(context: Context) -> Iterator[Problem]:
    """A grant or exclusion lets commands write a credential, a shared place or code that runs."""
    for entry, found in unsafe(context.policy, WritePath):
        # Other rules speak of the entries that have no effect.
        skipped = context.platform == "linux" and filesystem.skipped_on_linux(entry.value)
        if skipped or is_protected(entry.value, None):
            continue
        message = f'"{entry.value}" is not safe for commands to write: {found.why}.'
        yield Problem(entry, message, "Grant only the data directory that is needed.")
    for entry, found in unsafe(context.policy, Exclusion):
        if can_never_match(entry):
            continue
        message = f'The exclusion "{entry.value}" lets commands write anywhere: {found.why}.'
        yield Problem(entry, message, "Exclude only the one command that needs it.")


@rule("observer-state-writable", "warning")
def observer_state_writable(context: Context) -> Iterator[Problem]:
    """Commands could forge observer's evidence. If only a session in `~` could, it informs."""
    policy = context.policy
    if not policy.enabled or all(file.scope != "user" for file in context.files):
        return
    own = (locations.state_dir(), locations.config_file())
    rulings = [filesystem.judge_write(policy, str(path)) for path in own]
    setting = fragment(keys.DENY_WRITE, own_paths())
    if writable := next((ruling for ruling in rulings if ruling.verdict == "allow"), None):
        message = f"Sandboxed commands can write observer's own state or config: {writable.why}."
        yield Problem(
            writable.entry or policy.setting("sandbox"), message, "Write-deny them:", setting
        )
    elif not all(ruling.entry for ruling in rulings):
        message = "A session started in your home directory could write observer's own state."
        yield Problem(policy.setting("sandbox"), message, "Write-deny it:", setting, "info")
