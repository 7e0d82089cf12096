"""Stage 2 in another file than user settings, as far as that file's scope can hold it."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from observer.agents.claude import files as settings_files
from observer.agents.claude import keys, profile, stages
from observer.agents.claude.model import Settings
from observer.agents.drafts import Draft
from observer.agents.settings import TRUSTED, Data, Scope, SettingsFile
from observer.grants.hosts import PROBE_HOST

DENY_RULES = "permissions.deny"
# Any other path starts from the settings file, and would mean another place in a copy.
HIDING_RULE = re.compile(r"Read\((?:~/|//|\*\*/)")
# Where observer keeps its evidence and its config unless it is told otherwise, on either system.
USUAL_PATHS = (
    "~/.local/state/observer",
    "~/.config/observer",
    "~/Library/Application Support/observer",
)
PROTECTIONS = (keys.DENY_READ, keys.CREDENTIAL_FILES, keys.CREDENTIAL_VARIABLES, DENY_RULES)


def managed(file: SettingsFile, entries: Iterable[str]) -> Draft:
    """Stage 1's protections, and an allowlist that no other scope can add to."""
    team = stages.stage_two(file, entries)
    team.switch_on(keys.MANAGED_ONLY)
    team.merge(keys.ALLOWED, [])
    team.merge(keys.DENY_WRITE, list(USUAL_PATHS))
    # Stage 1 leaves alone a credential that the file masks.
    first = stages.stage_one(file, carve_outs=False)
    for key in (keys.DENIED, *PROTECTIONS):
        team.merge(key, first.items(key))
    return team


def draft(file: SettingsFile, user: Draft, is_wanted: Callable[[str], bool]) -> Draft:
    """`user` is stage 2 in user settings. Only a new, trusted file gets its grants and switches."""
    copy = Draft(file)
    hosts = [entry for entry in user.items(keys.ALLOWED) if is_wanted(entry)]
    if file.scope in TRUSTED and not file.exists:
        copy.merge("sandbox", _honoured(user.data["sandbox"], "sandbox", file.scope))
    copy.switch_on(keys.ENABLED)
    if file.scope in TRUSTED:
        copy.switch_on(keys.STRICT)
    for key, item in _restrictions(user, copy):
        copy.add(key, item)
    if file.scope not in TRUSTED:
        # It stays stage 1 there, of which this entry is the mark.
        copy.add(keys.DENIED, PROBE_HOST)
    for entry in hosts:
        copy.add(keys.ALLOWED, entry)
    return copy


def _honoured(section: Data, path: str, scope: Scope) -> Data:
    """Less the allowlist, and the keys that the scope may not set."""
    kept = {}
    for name, value in section.items():
        key = f"{path}.{name}"
        if key == keys.ALLOWED or (key in keys.KEYS and scope not in keys.KEYS[key].scopes):
            continue
        kept[name] = _honoured(value, key, scope) if isinstance(value, dict) else value
    return kept


def _restrictions(user: Draft, copy: Draft) -> Iterator[tuple[str, Any]]:
    """The deny list, and what hides credentials."""
    yield from ((keys.DENIED, entry) for entry in user.items(keys.DENIED))
    # A deny wins over a mask, and breaks the tool that the mask lets work.
    if any(entry["mode"] == "mask" for entry in copy.items(keys.CREDENTIAL_FILES)):
        paths = []
    else:
        paths = [path for path in user.items(keys.DENY_READ) if path.startswith(("~/", "/"))]
    yield from ((keys.DENY_READ, path) for path in paths)
    yield from ((DENY_RULES, rule) for rule in user.items(DENY_RULES) if HIDING_RULE.match(rule))


def cautions(file: SettingsFile, in_force: list[SettingsFile]) -> Iterator[str]:
    """What the client would ignore of the file, beside the settings that are in force."""
    policy = Settings(in_force)
    yield from _about_place(file)
    if file.scope == "managed":
        return
    if policy.managed_only:
        yield "Managed settings have allowManagedDomainsOnly, so the client ignores these hosts."
    elif file.scope not in TRUSTED and policy.strict:
        yield f"Strict mode is on, so the client ignores the hosts of {file.scope} settings."
    elif file.scope not in TRUSTED:
        yield (
            f"The client ignores strictAllowlist in {file.scope} settings, so it is left out: these"
            " hosts are approved, and no other is refused. Strict mode would drop them. For that,"
            " use --apply, or a file for `claude --settings`."
        )
    switch = policy.switch
    if switch and switch.file.scope == "managed" and not switch.value:
        yield "Managed settings switch the sandbox off, so the client ignores all of this."


def _about_place(file: SettingsFile) -> Iterator[str]:
    path, managed = file.path, profile.managed_dir()
    in_place = settings_files.scope_of(path) == file.scope
    if file.scope == "flag":
        yield f"The client reads it only with `claude --settings {path}`, as the last --settings."
    elif file.scope == "managed":
        if not (in_place and path.is_relative_to(managed) and path.suffix == ".json"):
            yield f"The client reads it only as {managed / 'managed-settings.json'}."
    elif path.parent == profile.directory():
        yield "This is no user scope: at most a session in your home directory reads it."
    elif not (in_place and settings_files.project_of(file)):
        name = "settings.local.json" if file.scope == "local" else "settings.json"
        yield f"The client reads it only as .claude/{name} in a project."
