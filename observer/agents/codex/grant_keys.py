"""How Codex's settings spell a grant."""

from collections.abc import Iterator
from typing import Any

from observer.agents.codex import editing, hosts, keys, stages, text
from observer.agents.codex.files import MANAGED
from observer.agents.codex.model import Steps
from observer.agents.codex.policy import Policy
from observer.agents.drafts import Draft
from observer.agents.settings import SettingsFile
from observer.grants import types
from observer.grants.types import Exclusion, Grant, Host, ReadPath, Socket, Switch, WritePath

SWITCHES = {types.LOCAL_PORTS: keys.LOCAL_BINDING, types.ALL_SOCKETS: keys.ALL_SOCKETS}
NAMES: dict[type | Switch, str] = {
    Host: "network.domains",
    WritePath: "the writable paths",
    ReadPath: 'the profile\'s filesystem table, as "read"',
    Socket: "network.unix_sockets",
    Exclusion: "an allow rule",
    **{switch: f"network.{name}" for switch, name in SWITCHES.items()},
}
OLDER_ROOTS = (keys.OLDER, "writable_roots")
NO_NETWORK = "Codex's commands have no network, and only `observer init --agent codex` opens it"


def key_of(kind: type | Switch) -> str:
    return NAMES.get(kind, "")


def _spelling(policy: Policy, grant: Grant) -> tuple[Steps, Any]:
    network = editing.network_table(policy)
    match grant:
        case Host(entry):
            return (*network, "domains", hosts.normalised(entry)), "allow"
        case Socket(path):
            return (*network, "unix_sockets", path), "allow"
        case WritePath(path) if editing.keeps_older_form(policy):
            return OLDER_ROOTS, [path]
        case WritePath(path):
            return (*network[:2], "filesystem", path), "write"
    assert isinstance(grant, Switch)
    return (*network, SWITCHES[grant]), True


def _without_project(files: list[SettingsFile]) -> Policy:
    return Policy(file for file in files if file.scope != "project")


def setting_of(grant: Grant, files: list[SettingsFile]) -> str | None:
    """None where more than one line has to change."""
    policy = _without_project(files)
    key, value = _spelling(policy, grant)
    if key[0] == keys.PROFILES and not policy.profiles:
        return None
    if key[:2] == keys.PROXY and isinstance(policy.value(*keys.PROXY), bool):
        return None
    if key == OLDER_ROOTS:
        value = [*(policy.value(*key) or ()), *value]
    return text.fragment(key, value)


def add(draft: Draft, grant: Grant) -> str | None:
    policy = editing.select_profile(draft)
    key, value = _spelling(policy, grant)
    if key[:2] == keys.PROXY:
        editing.make_proxy_a_table(draft)
    if key == OLDER_ROOTS:
        # A list replaces that of a lower layer.
        value = [*(policy.value(*key) or ()), *value]
    draft.merge(key, value)
    is_narrower = isinstance(grant, Host) and hosts.port_of(grant.entry)
    return "Codex ignores a port, so that opens every port of the host." if is_narrower else None


def obstacles(files: list[SettingsFile], grant: Grant | None) -> Iterator[str]:
    policy, users = Policy(files), _without_project(files)
    yield from stages.hindrances(policy)
    if grant is None:
        return
    if not isinstance(grant, Host | WritePath | Socket) and grant not in SWITCHES:
        yield "Codex has none for it"
    selection = policy.selection
    if selection and policy.lineage != users.lineage:
        yield f"{selection.file.name} selects other permissions for this project"
    is_built_in = not (policy.profiles or editing.keeps_older_form(policy))
    if selection and is_built_in and selection.file.path.name == MANAGED:
        yield f"{selection.file.name} selects the permissions"
    if is_built_in and (offered := policy.required(keys.OFFERED)):
        yield f"{offered.file.name} limits the permission profiles"
    if policy.full_access:
        yield "commands now have full access"
    elif isinstance(grant, WritePath):
        if policy.read_only:
            yield "your settings keep Codex read-only"
    elif users.offline:
        yield NO_NETWORK
    elif not policy.has_proxy:
        yield "Codex's proxy is off, so it would do nothing"
