"""Judge a read or a write of a path, by a sandboxed command and by the client's own tools."""

import os
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from collectors.filepolicy import FilePolicy
from collectors.paths import absolute, closest, covers, has_glob, is_under, physical
from observer.agents.claude import keys, profile
from observer.agents.claude.files import items
from observer.agents.claude.model import Settings
from observer.agents.settings import (
    MISSING,
    TRUSTED,
    Entry,
    Ruling,
    SettingsFile,
)
from observer.grants import places

# Since 2.1.341 the client hides these without being told to.
HIDDEN_BY_DEFAULT = (
    *("~/.ssh", "~/.aws", "~/.config/gcloud", "~/.azure", "~/.okta", "~/.vault-token"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.gnupg"),
    *("~/.claude/.credentials.json", "~/.claude/.device-keys.json"),
)
SHOWN_BY_DEFAULT = tuple(f"~/.ssh{name}" for name in places.PUBLIC_NAMES)
USERS_PLACES = ("~", "/home", "/Users", "/root", "/mnt", "/media", "/Volumes", "/srv")
BLOCKS_TOOL = {
    "Read": ("blockReadsOutsideWorkingDirectories", "blockFileToolReadsOutsideWorkingDirectories"),
    "Edit": ("blockWritesOutsideWorkingDirectories",),
}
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


def _setting(policy: Settings, key: str) -> Iterator[Entry]:
    return (entry.with_value(resolve(entry)) for entry in policy.entries(key) if entry.value)


def _rules(policy: Settings, effect: str, tool: str) -> Iterator[Entry]:
    for rule, entry in policy.rules(effect, tool):
        if rule.argument:
            yield entry.with_value(resolve_rule(rule.argument, entry, policy.project))


def _listed(policy: Settings, effect: str, reading: bool = False) -> Iterator[Entry]:
    """The paths in `filesystem.allow`, `ask` or `deny`. One with access "write" spares reads."""
    for entry in policy.entries(f"sandbox.filesystem.{effect}"):
        rule = entry.value if isinstance(entry.value, dict) else {"path": entry.value}
        if (reading and rule.get("access") == "write") or (effect == "allow" and len(rule) > 1):
            continue
        paths = rule.get("path")
        for path in paths if isinstance(paths, list) else [paths]:
            if path and isinstance(path, str):
                yield entry.with_value(_expand(path, entry.file.base))


def _closest(entries: list[Entry], path: str) -> Entry | None:
    found = closest(_paths(entries), path)
    return next((entry for entry in entries if entry.value == found), None)


def _paths(entries: list[Entry]) -> tuple[str, ...]:
    return tuple(entry.value for entry in entries)


def _among(path: str, places: tuple[str, ...]) -> bool:
    return f"{physical(path)}/".startswith(_stems(places, os.path.expanduser("~")))


@lru_cache(maxsize=32)
def _stems(places: tuple[str, ...], _home: str) -> tuple[str, ...]:
    return tuple(_expand(place, Path()).rstrip("/") + "/" for place in places)


def skipped_on_linux(path: str) -> bool:
    """bubblewrap mounts paths, so a write rule with a wildcard is passed over."""
    return has_glob(path.removesuffix("/**"))


def credential_files(policy: Settings) -> list[Entry]:
    """Those that are denied or masked, each with its whole path as its value."""
    return [
        entry.with_value(resolve(entry.with_value(entry.value["path"])))
        for entry in policy.entries(keys.CREDENTIAL_FILES)
        if entry.value["mode"] == "deny" or entry in policy.masks
    ]


def judge_read(policy: Settings, path: str, defaults: bool = True) -> Ruling:
    if entry := _lifted(policy):
        return Ruling("allow", "file isolation is switched off", entry)
    if entry := _closest(credential_files(policy), path):
        return Ruling("deny", "it is a denied or masked credential", entry)
    denials = [*_setting(policy, keys.DENY_READ), *_rules(policy, "deny", "Read")]
    denials += _listed(policy, "deny", reading=True)
    preset = defaults and _hidden_by_preset(policy, path)
    openings = _openings(policy, denials, path, preset)
    denied, opened = _closest(denials, path), _closest(openings, path)
    if FilePolicy(hidden=_paths(denials), shown=_paths(openings)).hides(path, None):
        return Ruling("deny", "it is hidden", denied)
    if denied:
        return Ruling("allow", "it is opened again within a denied path", opened)
    if entry := _closest(list(_listed(policy, "ask", reading=True)), path):
        return Ruling("ask", "it stays hidden until you allow it at a prompt", entry)
    if preset and not opened:
        return Ruling("deny", "the client hides it by default (since 2.1.341)")
    if not opened and (entry := _blocked_outside(policy, path)):
        return Ruling("deny", "it is outside the working directories", entry)
    return Ruling("allow", "reads are allowed unless a path is denied")


def _hidden_by_preset(policy: Settings, path: str) -> bool:
    preset = policy.setting("sandbox.credentials.preset")
    if (preset and preset.value == "none") or _open_files(policy):
        return False
    public_key = path.endswith(".pub") and _among(path, ("~/.ssh",))
    return _among(path, HIDDEN_BY_DEFAULT) and not (public_key or _among(path, SHOWN_BY_DEFAULT))


def _openings(policy: Settings, denials: list[Entry], path: str, preset: bool) -> list[Entry]:
    """A project cannot open the preset's stores, nor what is hidden under an administrator."""
    entries = list(_setting(policy, keys.ALLOW_READ))
    if policy.flag("sandbox.filesystem.allowManagedReadPathsOnly"):
        return [entry for entry in entries if entry.file.scope == "managed"]
    guarded = policy.locked or any(
        entry.file.scope in keys.ADMIN for entry in (*denials, *credential_files(policy))
    )
    trusted = [entry for entry in denials if entry.file.scope in TRUSTED]
    if preset or (guarded and _closest(trusted, path)):
        return [entry for entry in entries if entry.file.scope in TRUSTED]
    return entries


def _outside(policy: Settings, key: str, path: str) -> Entry | None:
    """The setting that holds this path to be outside the working directories."""
    entry = next((e for e in policy.settings(f"permissions.{key}") if e.value), None)
    added = list(_setting(policy, "permissions.additionalDirectories"))
    return None if not entry or _in_project(policy, path) or _closest(added, path) else entry


def _blocked_outside(policy: Settings, path: str) -> Entry | None:
    """The sandbox hides the users' own places, and leaves the system's readable."""
    entry = _outside(policy, "blockReadsOutsideWorkingDirectories", path)
    if entry and _among(path, USERS_PLACES) and not _closest(_grants(policy), path):
        return entry
    return None


def _in_project(policy: Settings, path: str) -> bool:
    return bool(policy.project) and is_under(physical(path), physical(str(policy.project)))


def _grants(policy: Settings) -> list[Entry]:
    grants = [*_setting(policy, keys.ALLOW_WRITE), *_listed(policy, "allow")]
    grants += _rules(policy, "allow", "Edit")
    grants += _setting(policy, "permissions.additionalDirectories")
    return _enforced(policy, [entry for entry in grants if policy.may_loosen(entry.file)])


def judge_write(policy: Settings, path: str) -> Ruling:
    if entry := _lifted(policy):
        return Ruling("allow", "file isolation is switched off", entry)
    project = str(policy.project) if policy.project else None
    denials = [*_setting(policy, keys.DENY_WRITE), *_rules(policy, "deny", "Edit")]
    denials = _enforced(policy, [*denials, *_listed(policy, "deny")])
    grants = _grants(policy)
    files = FilePolicy(writable=_paths(grants), protected=_paths(denials))
    directory = str(profile.directory())
    own = tuple(f"{directory}/{name}" for name in CLIENTS_OWN)
    if files.protects(path, project) or _among(path, own):
        if entry := _closest(denials, path):
            return Ruling("deny", "it is write-denied", entry)
        return Ruling("deny", "the client protects it, and no setting lifts that")
    if entry := _closest(_enforced(policy, list(_listed(policy, "ask"))), path):
        return Ruling("ask", "it stays closed until you allow it at a prompt", entry)
    if _in_project(policy, path):
        return Ruling("allow", "it is in the project")
    if files.lets_write(path, project):
        return Ruling("allow", "writing there is granted", _closest(grants, path))
    if entry := _open_files(policy):
        return Ruling("allow", "the sandbox limits only the network", entry)
    if _among(path, (*ALWAYS_WRITABLE, f"/tmp/claude-{os.getuid()}")):
        return Ruling("allow", "the client always lets commands write there")
    return Ruling("deny", "it is outside the project and every granted path")


def _open_files(policy: Settings) -> Entry | None:
    """On macOS, `limits: "network"` opens files, unless another setting speaks for closing them."""
    limits = policy.settings("sandbox.limits")
    if policy.platform != "macos" or not limits or any(e.value != "network" for e in limits):
        return None
    if limits[0].file.scope != "managed" and any(f.scope == "managed" for f in policy.files):
        return None
    closing = (
        policy.entries(keys.CREDENTIAL_FILES)
        or policy.setting("sandbox.credentials.preset")
        or policy.flag("permissions.blockReadsOutsideWorkingDirectories")
    )
    return None if closing else limits[0]


def _lifted(policy: Settings) -> Entry | None:
    """Where managed settings say anything of files, only they can switch isolation off."""
    entry = policy.setting("sandbox.filesystem.disabled")
    if not entry or not entry.value:
        return None
    pinned = any(_pins_isolation(file) for file in policy.files if file.scope == "managed")
    return None if pinned and entry.file.scope != "managed" else entry


def _pins_isolation(file: SettingsFile) -> bool:
    return (
        file.written("sandbox.filesystem") is not MISSING
        or file.written("sandbox.credentials.preset") == "standard"
        or any(item["mode"] == "deny" for _, item in items(file, keys.CREDENTIAL_FILES))
    )


def _enforced(policy: Settings, entries: list[Entry]) -> list[Entry]:
    """A bare name in a rule matches at any depth, and Linux enforces it at the top."""
    if policy.platform == "macos":
        return entries
    at_top = (
        entry.with_value(entry.value.replace("/**/", "/", 1))
        if entry.path[0] == "permissions"
        else entry
        for entry in entries
    )
    return [entry for entry in at_top if not skipped_on_linux(entry.value)]


def judge_tool(policy: Settings, tool: str, path: str) -> Ruling:
    """Read and Edit run in the client itself, where only permission rules hold them."""
    for key in BLOCKS_TOOL[tool]:
        if blocking := _outside(policy, key, path):
            return Ruling("deny", "it is outside the working directories", blocking)
    for effect in ("deny", "ask", "allow"):
        for rule, entry in policy.rules(effect, tool):
            pattern = rule.argument and resolve_rule(rule.argument, entry, policy.project)
            if pattern is None or covers(pattern, physical(path)):
                return Ruling(effect, f"it matches {entry.value}", entry)
    return Ruling("ask", "no rule matches, so the permission mode decides")


def credential_paths(policy: Settings) -> dict[str, bool]:
    """Each credential file that the settings deny or mask, and whether it is masked."""
    hidden = map(resolve, policy.entries(keys.DENY_READ))
    found = {path.removesuffix("/**"): False for path in hidden if places.is_credential(path)}
    for entry in credential_files(policy):
        path, masked = entry.value, entry.written["mode"] == "mask"
        found[path] = found.get(path, True) and masked and not os.path.isdir(path)
    return {path: masked for path, masked in found.items() if not has_glob(path)}
