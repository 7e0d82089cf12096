"""Files and keys that the client drops or ignores."""

import difflib
from collections import Counter
from collections.abc import Iterator
from typing import Any

from observer import locations
from observer.doctor.positions import positions
from observer.doctor.registry import Context, Problem, at, rule
from observer.policy import keys
from observer.policy.files import MISSING, SettingsFile, dotted, load, lookup
from observer.policy.keys import KEYS, SECTIONS, fragment
from observer.policy.model import Entry
from observer.policy.suffixes import spans_public_suffix

DROPPED = "The client drops the whole file, its sandbox block and deny rules included."
# What people write, when no key is spelled like it.
MEANT = {
    "allowedhosts": keys.ALLOWED,
    "allowednetworkhosts": keys.ALLOWED,
    "additionalallowedhosts": keys.ALLOWED,
    "allowhosts": keys.ALLOWED,
    "allowlist": keys.ALLOWED,
    "blockeddomains": keys.DENIED,
    "deniedhosts": keys.DENIED,
    "additionaldirectories": keys.ALLOW_WRITE,
    "writablepaths": keys.ALLOW_WRITE,
}
BY_NAME = {key.rpartition(".")[2].lower(): key for key in KEYS}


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
    """A value has the wrong type or is null, so the client drops the file."""
    for file in context.files:
        effect = "The client ignores this key." if file.scope == "managed" else DROPPED
        for fault in file.faults:
            if fault.path and fault.path[0] != "hooks":
                fix = "Remove the key." if fault.message.endswith("null") else "Correct the value."
                yield Problem(at(file, fault.path), f"Wrong value: {fault.message}. {effect}", fix)


@rule("duplicate-key", "warning")
def duplicate_key(context: Context) -> Iterator[Problem]:
    """A key is written twice, and only the last one counts."""
    for file in context.files:
        counts = Counter(path for path, _ in positions(file.raw)) if file.raw and file.data else {}
        for path, count in counts.items():
            if count > counts.get(path[:-1], 1) and path[0] in ("sandbox", "permissions", "hooks"):
                message = "It is written more than once, and only the last one counts."
                yield Problem(at(file, path), message, "Merge them into one.")


def _strangers(file: SettingsFile) -> Iterator[tuple[Entry, str | None]]:
    """Each key that the client does not know there, with the one that was probably meant."""
    for section in ("", *SECTIONS):
        values = lookup(file.data, section) if section else file.data
        for name, value in values.items() if isinstance(values, dict) else ():
            path = (*section.split("."), name) if section else (name,)
            if "." not in name and dotted(path) in KEYS:
                continue
            likely = name if name in KEYS and not section else _likely(section, name)
            # The top level has many keys of which we know nothing.
            if section or (likely or "").startswith(("sandbox", "permissions")):
                yield at(file, path, value), likely


def _likely(section: str, name: str) -> str | None:
    name = name.lower().replace("_", "").replace("-", "")
    if name in ("allow", "ask", "deny") and not section:
        return f"permissions.{name}"
    if name in MEANT and section.startswith("sandbox"):
        return MEANT[name]
    siblings = {short: key for short, key in BY_NAME.items() if key.startswith(section)}
    candidates = siblings if section else ("sandbox", "permissions")
    close = difflib.get_close_matches(name, candidates, 1, 0.75 if section else 0.85)
    return BY_NAME.get(name) or (BY_NAME[close[0]] if close else None)


def _is_misplaced(entry: Entry, likely: str | None) -> bool:
    return (
        bool(likely) and (likely or "").rpartition(".")[2] == str(entry.path[-1]).rpartition(".")[2]
    )


def _caution(value: Any) -> str:
    names = [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
    shared = [name for name in names if name.startswith("*.") and spans_public_suffix(name[2:])]
    return f" Name exact hosts: {shared[0]} would admit every other tenant." if shared else ""


@rule("unknown-key", "warning")
def unknown_key(context: Context) -> Iterator[Problem]:
    """The client does not know this key, and ignores it without a word."""
    for entry, likely in (found for file in context.files for found in _strangers(file)):
        if _is_misplaced(entry, likely) or str(entry.path[-1]).startswith(("$", "_", "//")):
            continue
        message = "The client does not know this key, and ignores it."
        if (namesake := BY_NAME.get(str(entry.path[-1]).lower())) and namesake != likely:
            message += f" There is a {namesake}."
        if likely is None:
            yield Problem(entry, message, "Remove it.")
        elif caution := _caution(entry.value):
            yield Problem(
                entry, f"{message} You probably meant {likely}.", f"Use {likely}.{caution}"
            )
        else:
            message += f" You probably meant {likely}."
            yield Problem(entry, message, "Replace it with:", fragment(likely, entry.value))


@rule("misplaced-key", "warning")
def misplaced_key(context: Context) -> Iterator[Problem]:
    """A known key stands in the wrong section, where the client ignores it."""
    for entry, likely in (found for file in context.files for found in _strangers(file)):
        if likely and _is_misplaced(entry, likely):
            message = f"The client ignores this key here. It belongs at {likely}."
            yield Problem(entry, message, "Move it:", fragment(likely, entry.value))


@rule("ignored-in-scope", "warning")
def ignored_in_scope(context: Context) -> Iterator[Problem]:
    """This scope may not set the key, or a credential mask, so the client ignores it."""
    for key, spec in KEYS.items():
        for entry in context.written(key) if spec.scopes != keys.SCOPES else ():
            if entry.file.scope not in spec.scopes and entry.value is not False:
                fix = (
                    f"Move it to {'managed' if spec.scopes == keys.MANAGED else 'user or managed'}"
                    " settings"
                )
                if key == keys.STRICT:
                    fix += ", and allowedDomains with it, since strict mode drops a project's list"
                message = f"The client ignores it in {entry.file.scope} settings."
                yield Problem(entry, message, f"{fix}:", fragment(key, entry.value))
    for key in (keys.CREDENTIAL_FILES, keys.CREDENTIAL_VARIABLES):
        for entry in context.policy.entries(key):
            if entry.value["mode"] == "mask" and entry.file.scope not in keys.TRUSTED:
                message = f"The client ignores a mask in {entry.file.scope} settings."
                yield Problem(entry, message, 'Move it to user settings, or use "mode": "deny".')


@rule("client-too-old", "warning")
def client_too_old(context: Context) -> Iterator[Problem]:
    """The client in use is older than the key, and ignores it."""
    needs = [
        (e, s.since) for key, s in KEYS.items() if s.since for e in context.policy.settings(key)
    ]
    needs += [(e, "2.1.221") for e in context.policy.masks if e.key == keys.CREDENTIAL_FILES]
    for entry, since in needs:
        if entry.value and context.older_than(since):
            message = f"It needs client {since}, and {context.version} is in use."
            yield Problem(entry, message, "Upgrade Claude Code.")


@rule("not-a-scope", "warning")
def not_a_scope(context: Context) -> Iterator[Problem]:
    """Neither `~/.claude/settings.local.json` nor a plugin's settings file is a user scope."""
    for entry in context.written("sandbox"):
        if (entry.file.path.parent / ".claude-plugin").is_dir():
            message = "A plugin's settings file is no scope, so the client ignores this block."
            yield Problem(entry, message, "Move the block to user settings.")
    if context.look:
        stray = load(locations.claude_dir() / "settings.local.json", "local")
        if "sandbox" in stray.data:
            message = "This is no user scope: only sessions started in your home directory read it."
            yield Problem(at(stray, ("sandbox",)), message, "Move the block to settings.json.")


@rule("sandbox-not-enabled", "warning")
def sandbox_not_enabled(context: Context) -> Iterator[Problem]:
    """There is a sandbox block, and no scope sets `enabled`, which is off by default."""
    if all(file.written("sandbox.enabled") is MISSING for file in context.files):
        for entry in context.written("sandbox"):
            message = "No file that was read sets sandbox.enabled, so this block does nothing."
            yield Problem(
                entry, message, "Unless another scope does, add:", fragment("sandbox.enabled", True)
            )


@rule("sandbox-disabled", "warning")
def sandbox_disabled(context: Context) -> Iterator[Problem]:
    """The deciding scope switches the sandbox off. A project's file can, over the user's."""
    deciding = context.policy.setting("sandbox.enabled")
    if deciding and not deciding.value:
        on = (
            entry.file.name for entry in context.policy.settings("sandbox.enabled") if entry.value
        )
        overridden = next((f", although {name} has it on" for name in on), "")
        message = f"The sandbox is disabled here{overridden}, so no sandbox setting has any effect."
        yield Problem(deciding, message, "Switch it on:", fragment("sandbox.enabled", True))
