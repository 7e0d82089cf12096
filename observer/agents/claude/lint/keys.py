"""Keys that the client does not know, or ignores where they stand."""

from collections.abc import Iterator
from typing import Any

from observer.agents.claude import keys, network
from observer.agents.claude.keys import CLIENT, KEYS, ROOT, fragment
from observer.agents.claude.lint.context import Context, at, rule
from observer.agents.claude.lint.nearest import GUARDED, nearest
from observer.agents.claude.model import LOCKED_LISTS, LOCKED_ON, LOCKED_SWITCHES
from observer.agents.claude.shapes import Shape, misfits
from observer.agents.lint import Problem, Severity
from observer.agents.settings import (
    TRUSTED,
    Entry,
    KeyPath,
    SettingsFile,
    dotted,
)
from observer.grants.suffixes import spans_public_suffix

COMMENTS = ("$", "_", "//", "#")
PLATFORMS = {"linux": "Linux", "macos": "macOS"}
WATCHED = [key for key in KEYS if key.startswith((*GUARDED, "allowManaged"))]


def _strangers(file: SettingsFile, values: Any, shape: Shape, path: KeyPath) -> Iterator[Entry]:
    """Each key that the client does not know there."""
    for name, value in values.items() if isinstance(values, dict) else ():
        if field := shape.fields.get(name):
            if field.fields and (path or name in GUARDED):
                yield from _strangers(file, value, field, (*path, name))
        elif not name.startswith(COMMENTS):
            yield at(file, (*path, name), value)


def _guesses(context: Context) -> Iterator[tuple[Entry, str | None]]:
    for file in context.files:
        for entry in _strangers(file, file.data, ROOT, ()):
            section, name = dotted(entry.path[:-1]), str(entry.path[-1])
            likely = nearest(section, [name], entry.value)
            whole = not section or (likely and KEYS[likely].type == "object")
            inner = [] if whole else list(_inner_guesses(entry, section, name))
            yield from inner if any(guess for _, guess in inner) else [(entry, likely)]


def _inner_guesses(entry: Entry, section: str, name: str) -> Iterator[tuple[Entry, str | None]]:
    """An invented section, such as `write: {allow: []}`, is guessed at key by key."""
    for key, value in entry.value.items() if isinstance(entry.value, dict) else ():
        yield at(entry.file, (*entry.path, key), value), nearest(section, [name, key], value)


def _is_misplaced(entry: Entry, likely: str | None) -> bool:
    name = str(entry.path[-1]).rpartition(".")[2]
    return likely is not None and likely.rpartition(".")[2] == name


def _caution(value: Any) -> str:
    names = [name for name in value if isinstance(name, str)] if isinstance(value, list) else []
    shared = [name for name in names if name.startswith("*.") and spans_public_suffix(name[2:])]
    return f" Name exact hosts: {shared[0]} would admit every other tenant." if shared else ""


def _rewrite(entry: Entry, likely: str, lead: str) -> tuple[str, str | None]:
    """Advice and JSON. A value of the wrong type would cost the file, so it is never offered."""
    if caution := _caution(entry.value):
        return f"Use {likely}.{caution}", None
    if fault := next(misfits(entry.value, KEYS[likely]), None):
        return f"Use {likely}, with another value ({fault.message}).", None
    return lead, fragment(likely, entry.value)


@rule("unknown-key", "warning")
def unknown_key(context: Context) -> Iterator[Problem]:
    """The client does not know this key, and ignores it without a word."""
    for entry, likely in _guesses(context):
        if _is_misplaced(entry, likely):
            continue
        guarded = entry.path[0] in GUARDED or (likely or "").startswith((*GUARDED, "hooks"))
        severity: Severity | None = None if guarded else "info"
        message = f"Client {CLIENT} does not know this key, and ignores it."
        namesakes = (key for key in WATCHED if key.endswith(f".{entry.path[-1]}") and key != likely)
        if namesake := next(namesakes, None):
            message += f" There is a {namesake}."
        if likely:
            advice, setting = _rewrite(entry, likely, "Replace it with:")
            yield Problem(
                entry, f"{message} You probably meant {likely}.", advice, setting, severity
            )
        elif guarded:
            advice = "If a newer client reads it, keep it. Otherwise check its name."
            yield Problem(
                entry, message, advice, None, "info" if context.newer_than(CLIENT) else None
            )


@rule("misplaced-key", "warning")
def misplaced_key(context: Context) -> Iterator[Problem]:
    """A known key stands in the wrong section, where the client ignores it."""
    for entry, likely in _guesses(context):
        if likely and _is_misplaced(entry, likely):
            message = f"The client ignores this key here. It belongs at {likely}."
            yield Problem(entry, message, *_rewrite(entry, likely, "Move it:"))


@rule("ignored-in-scope", "warning")
def ignored_in_scope(context: Context) -> Iterator[Problem]:
    """This scope may not set the key, or a credential mask, so the client ignores it."""
    for key in WATCHED:
        scopes = KEYS[key].scopes
        for entry in context.written(key):
            if entry.file.scope in scopes or entry.value is False:
                continue
            places = " or ".join(scope for scope in reversed(scopes) if scope != "flag")
            fix = f"Move it to {places} settings" if places else "Pass it with --settings"
            if key == keys.STRICT:
                fix += ", and allowedDomains with it, since strict mode drops a project's list"
            message = f"The client ignores it in {entry.file.scope} settings."
            yield Problem(entry, message, f"{fix}:", fragment(key, entry.value))
    for entry in context.policy.settings("sandbox.network.allowLocalPorts"):
        if context.policy.strict and entry.file.scope != "managed":
            message = "With a strict allowlist, the client reads it from managed settings alone."
            yield Problem(entry, message, "Move it to managed settings.")
    for key in (keys.CREDENTIAL_FILES, keys.CREDENTIAL_VARIABLES):
        for entry in context.policy.entries(key):
            if entry.value["mode"] == "mask" and entry.file.scope not in TRUSTED:
                message = f"The client ignores a mask in {entry.file.scope} settings."
                yield Problem(entry, message, 'Move it to user settings, or use "mode": "deny".')


@rule("overruled", "info")
def overruled(context: Context) -> Iterator[Problem]:
    """More trusted settings lock the sandbox, so a project's file cannot loosen it."""
    for key in (*LOCKED_ON, *LOCKED_LISTS, *LOCKED_SWITCHES, keys.ESCAPE_HATCH):
        for entry in context.policy.overruled(key):
            message = "The client ignores it, since more trusted settings lock the sandbox."
            yield Problem(entry, message, "If it is needed, it belongs in those settings.")


@rule("other-platform", "info")
def other_platform(context: Context) -> Iterator[Problem]:
    """The key does nothing on this platform."""
    for file in context.files:
        idle = [
            entry
            for key in WATCHED
            if KEYS[key].platform not in (None, context.platform)
            for entry in context.written(key)
            if entry.file is file and entry.value
        ]
        if idle:
            names = ", ".join(str(entry.path[-1]) for entry in idle)
            message = f"On {PLATFORMS[context.platform]} the client ignores {names}."
            yield Problem(idle[0], message, "Keep it only if the file is also used elsewhere.")


@rule("network-rule-misread", "warning")
def network_rule_misread(context: Context) -> Iterator[Problem]:
    """A rule in `network.deny` refuses every host by accident, or refuses nothing on Linux."""
    for entry in context.policy.entries("sandbox.network.deny"):
        names = network.whole_domains(entry.value, "deny", context.platform)
        if "*" in names and entry.value not in ("*", {"domain": "*"}):
            message = "The client cannot read this rule here, and so refuses every host."
            yield Problem(entry, message, "Write a host, or *. and a domain.")
        elif not names and context.platform == "linux":
            message = "A rule on part of a site refuses nothing on Linux."
            yield Problem(entry, message, "To close the whole site, write only its domain.")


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


@rule("tmpdir-replaced", "info")
def tmpdir_replaced(context: Context) -> Iterator[Problem]:
    """The sandbox gives commands a `TMPDIR` of its own, whatever `env` says."""
    for entry in context.written("env.TMPDIR") if context.policy.enabled else ():
        message = "Sandboxed commands do not get this TMPDIR: the sandbox sets one of its own."
        yield Problem(entry, message, "Have commands write under $TMPDIR, and not to a fixed path.")
