"""How Claude Code's settings spell a grant."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from observer.agents.claude import commands, filesystem, keys, safeguards
from observer.agents.claude.model import Settings
from observer.agents.drafts import Draft
from observer.agents.settings import Entry, SettingsFile
from observer.grants import types
from observer.grants.types import Exclusion, Grant, Host, MachService, ReadPath, Socket, WritePath

SOCKETS = "sandbox.network.allowUnixSockets"
MACH_SERVICES = "sandbox.network.allowMachLookup"
MANAGED_EXCLUSIONS = "sandbox.allowManagedExcludedCommandsOnly"
LISTS: dict[type, str] = {
    Host: keys.ALLOWED,
    WritePath: keys.ALLOW_WRITE,
    ReadPath: keys.ALLOW_READ,
    Socket: SOCKETS,
    MachService: MACH_SERVICES,
    Exclusion: keys.EXCLUDED,
}
SWITCHES: dict[types.Switch, str] = {
    types.LOCAL_PORTS: "sandbox.network.allowLocalBinding",
    types.ALL_SOCKETS: "sandbox.network.allowAllUnixSockets",
    types.APPLE_EVENTS: "sandbox.allowAppleEvents",
    types.TRUST_SERVICE: "sandbox.enableWeakerNetworkIsolation",
    types.HOST_PROCESSES: "sandbox.enableWeakerNestedSandbox",
    types.NESTED_NAMESPACES: "sandbox.allowNestedUserNamespaces",
    types.ALL_FILES: "sandbox.filesystem.disabled",
}


def key_of(kind: type | types.Switch) -> str:
    return SWITCHES[kind] if isinstance(kind, types.Switch) else LISTS[kind]


def setting_of(grant: Grant, files: Sequence[SettingsFile] = ()) -> str:
    if isinstance(grant, types.Switch):
        return keys.fragment(key_of(grant), True)
    return keys.fragment(key_of(type(grant)), list(structs.astuple(grant)))


def add(draft: Draft, grant: Grant) -> None:
    draft.add(key_of(type(grant)), *structs.astuple(grant))


def obstacles(files: list[SettingsFile], grant: Grant | None) -> Iterator[str]:
    policy = Settings(files)
    if isinstance(grant, Host) and files:
        draft = Draft(structs.replace(files[0], data={}))
        draft.add(keys.ALLOWED, grant.entry)
        yield from safeguards.leaks(policy, draft)
    else:
        # That lock holds user settings back from adding hosts, and from nothing else.
        policy.managed_only = False
    yield from safeguards.overrides(policy)
    if isinstance(grant, Exclusion) and policy.flag(MANAGED_EXCLUSIONS):
        yield f"managed settings have {MANAGED_EXCLUSIONS}, so they would ignore the result"


def granted(policy: Settings) -> Iterator[tuple[Grant, Entry]]:
    """All that a policy opens, each with the entry that does it."""
    for entry in _texts(policy.listed_hosts):
        yield Host(entry.value), entry
    for entry in _texts(policy.entries(SOCKETS)):
        yield Socket(filesystem.resolve(entry)), entry
    for entry in _texts(policy.entries(MACH_SERVICES)):
        yield MachService(entry.value), entry
    for entry in _texts(commands.exclusions(policy)):
        yield Exclusion(entry.value), entry
    for path, entry in _paths(
        policy, "Edit", keys.ALLOW_WRITE, "permissions.additionalDirectories"
    ):
        yield WritePath(path), entry
    for path, entry in _paths(policy, "Read", keys.ALLOW_READ):
        yield ReadPath(path), entry
    for switch, key in SWITCHES.items():
        if (setting := policy.setting(key)) and setting.value:
            yield switch, setting


def _texts(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.value and isinstance(entry.value, str)]


def _paths(policy: Settings, tool: str, *lists: str) -> Iterator[tuple[str, Entry]]:
    """A relative path that stays where it starts is left out: the project is open already."""
    for entry in (entry for key in lists for entry in _texts(policy.entries(key))):
        if entry.value.startswith(("~", "/")) or ".." in entry.value.split("/"):
            yield filesystem.resolve(entry), entry
    for rule, entry in policy.rules("allow", tool):
        path = rule.argument or ""
        if path.startswith(("~", "//")) or ".." in path.split("/"):
            yield filesystem.resolve_rule(path, entry, policy.project), entry
