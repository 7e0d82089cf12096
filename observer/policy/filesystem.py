"""Judge a read or a write of a path, by a sandboxed command and by the client's own tools."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from collectors.paths import absolute, covers, has_glob, is_protected, is_under, physical
from observer import locations
from observer.policy import keys
from observer.policy.model import Entry, Policy, Ruling

# Since 2.1.341 the client hides these without being told to.
HIDDEN_BY_DEFAULT = (
    *("~/.ssh", "~/.aws", "~/.config/gcloud", "~/.azure", "~/.okta", "~/.vault-token"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.gnupg"),
    *("~/.claude/.credentials.json", "~/.claude/.device-keys.json"),
)
SHOWN_NAMES = ("/known_hosts", "/allowed_signers")
SHOWN_BY_DEFAULT = tuple(f"~/.ssh{name}" for name in SHOWN_NAMES)
ALWAYS_WRITABLE = (
    "/dev/null",
    "/dev/stdout",
    "/dev/stderr",
    "/dev/tty",
    "/tmp/claude",
    "~/.npm/_logs",
)
CLIENTS_OWN = (
    *("settings.json", "CLAUDE.md", "agents", "backups", "commands", "debug", "hooks", "plugins"),
    *("projects", "rules", "sessions", "shell-snapshots", "skills"),
)


def resolve(entry: Entry) -> str:
    """A path under `sandbox`: a relative one starts from where its settings file belongs."""
    return _expand(entry.value, entry.file.base)


def resolve_rule(argument: str, entry: Entry, project: Path | None) -> str:
    """A path in a rule: `//p` is absolute, `/p` starts from the file, and `p` from the project."""
    if argument.startswith("/") and not argument.startswith("//"):
        return _expand(argument[1:], entry.file.base)
    if "/" not in argument.rstrip("/") and argument not in (".", "~"):
        argument = f"**/{argument}"
    return _expand(argument, project or Path.cwd())


def _expand(path: str, base: Path) -> str:
    if path == "~" or path.startswith("~/"):
        path = os.path.expanduser("~") + path[1:]
    return physical("/" + absolute(path, str(base)).lstrip("/"))


def _setting(policy: Policy, key: str) -> Iterator[Entry]:
    return (entry.with_value(resolve(entry)) for entry in policy.entries(key) if entry.value)


def _rules(policy: Policy, effect: str, tool: str) -> Iterator[Entry]:
    for rule, entry in policy.rules(effect, tool):
        if rule.argument:
            yield entry.with_value(resolve_rule(rule.argument, entry, policy.project))


def _closest(entries: list[Entry], path: str) -> Entry | None:
    covering = (entry for entry in entries if covers(entry.value, physical(path)))
    return max(covering, key=lambda entry: len(entry.value), default=None)


def _among(path: str, places: tuple[str, ...]) -> bool:
    return any(is_under(physical(path), _expand(place, Path())) for place in places)


def skipped_on_linux(path: str) -> bool:
    """bubblewrap mounts paths, so a write rule with a wildcard is passed over."""
    return has_glob(path.removesuffix("/**"))


def credential_files(policy: Policy) -> list[Entry]:
    """Those that are denied or masked, each with its whole path as its value."""
    return [
        entry.with_value(resolve(entry.with_value(entry.value["path"])))
        for entry in policy.entries(keys.CREDENTIAL_FILES)
        if entry.value["mode"] == "deny" or entry in policy.masks
    ]


def judge_read(policy: Policy, path: str, defaults: bool = True) -> Ruling:
    if entry := _lifted(policy):
        return Ruling("allow", "file isolation is switched off", entry)
    if entry := _closest(credential_files(policy), path):
        return Ruling("deny", "it is a denied or masked credential", entry)
    denied = _closest([*_setting(policy, keys.DENY_READ), *_rules(policy, "deny", "Read")], path)
    managed_only = policy.flag("sandbox.filesystem.allowManagedReadPathsOnly")
    openings = _setting(policy, keys.ALLOW_READ)
    opened = _closest([e for e in openings if e.file.scope == "managed" or not managed_only], path)
    if opened and denied and len(opened.value) >= len(denied.value):
        return Ruling("allow", "it is opened again within a denied path", opened)
    if denied:
        return Ruling("deny", "it is hidden", denied)
    if (
        defaults
        and not opened
        and _among(path, HIDDEN_BY_DEFAULT)
        and not _among(path, SHOWN_BY_DEFAULT)
    ):
        return Ruling("deny", "the client hides it by default (since 2.1.341)")
    return Ruling("allow", "reads are allowed unless a path is denied")


def judge_write(policy: Policy, path: str) -> Ruling:
    if entry := _lifted(policy):
        return Ruling("allow", "file isolation is switched off", entry)
    project = str(policy.project) if policy.project else None
    denials = [*_setting(policy, keys.DENY_WRITE), *_rules(policy, "deny", "Edit")]
    if entry := _closest(_enforced(denials), path):
        return Ruling("deny", "it is write-denied", entry)
    if is_protected(path, project) or _among(
        path, tuple(f"{locations.claude_dir()}/{n}" for n in CLIENTS_OWN)
    ):
        return Ruling("deny", "the client protects it, and no setting lifts that")
    if project and is_under(physical(path), physical(project)):
        return Ruling("allow", "it is in the project")
    grants = [*_setting(policy, keys.ALLOW_WRITE), *_rules(policy, "allow", "Edit")]
    grants += _setting(policy, "permissions.additionalDirectories")
    if entry := _closest(_enforced(grants), path):
        return Ruling("allow", "writing there is granted", entry)
    if _among(path, (*ALWAYS_WRITABLE, f"/tmp/claude-{os.getuid()}")):
        return Ruling("allow", "the client always lets commands write there")
    return Ruling("deny", "it is outside the project and every granted path")


def _lifted(policy: Policy) -> Entry | None:
    entry = policy.setting("sandbox.filesystem.disabled")
    return entry if entry and entry.value else None


def _enforced(entries: list[Entry]) -> list[Entry]:
    """A bare name in a rule matches at any depth, and Linux enforces it at the top."""
    if sys.platform == "darwin":
        return entries
    at_top = (
        entry.with_value(entry.value.replace("/**/", "/", 1))
        if entry.path[0] == "permissions"
        else entry
        for entry in entries
    )
    return [entry for entry in at_top if not skipped_on_linux(entry.value)]


def judge_tool(policy: Policy, tool: str, path: str) -> Ruling:
    """Read and Edit run in the client itself, where only permission rules hold them."""
    for effect in ("deny", "ask", "allow"):
        for rule, entry in policy.rules(effect, tool):
            pattern = rule.argument and resolve_rule(rule.argument, entry, policy.project)
            if pattern is None or covers(pattern, physical(path)):
                return Ruling(effect, f"it matches {entry.value}", entry)
    return Ruling("ask", "no rule matches, so the permission mode decides")
