"""The settings keys that matter to the sandbox, as client 2.1.358 reads them."""

import json
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

Scope = Literal["managed", "flag", "local", "project", "user"]
# In order of precedence.
SCOPES: tuple[Scope, ...] = ("managed", "flag", "local", "project", "user")
TRUSTED: tuple[Scope, ...] = ("managed", "flag", "user")
MANAGED: tuple[Scope, ...] = ("managed",)
Strings = list[str]
Section = dict[str, Any]


class Credential(Struct, rename="camel", kw_only=True):
    mode: Literal["deny", "mask"]
    inject_hosts: list[str] = []
    extract: str = ""
    on_extract_no_match: Literal["warn", "deny", "error"] = "warn"


class CredentialFile(Credential):
    path: str


class CredentialVariable(Credential):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")]


class Key(Struct, frozen=True):
    """A value that is not of `type` makes the client drop the file. `Any` never does."""

    type: Any
    scopes: tuple[Scope, ...] = SCOPES
    since: str | None = None


ALLOWED = "sandbox.network.allowedDomains"
DENIED = "sandbox.network.deniedDomains"
STRICT = "sandbox.network.strictAllowlist"
MANAGED_ONLY = "sandbox.network.allowManagedDomainsOnly"
EXCLUDED = "sandbox.excludedCommands"
ALLOW_WRITE = "sandbox.filesystem.allowWrite"
DENY_WRITE = "sandbox.filesystem.denyWrite"
DENY_READ = "sandbox.filesystem.denyRead"
ALLOW_READ = "sandbox.filesystem.allowRead"
CREDENTIAL_FILES = "sandbox.credentials.files"
CREDENTIAL_VARIABLES = "sandbox.credentials.envVars"
MODES = Literal["acceptEdits", "auto", "bypassPermissions", "default", "dontAsk", "manual", "plan"]

KEYS: dict[str, Key] = {
    "sandbox": Key(Section),
    "sandbox.enabled": Key(bool),
    "sandbox.failIfUnavailable": Key(bool),
    "sandbox.autoAllowBashIfSandboxed": Key(bool),
    "sandbox.allowUnsandboxedCommands": Key(bool),
    EXCLUDED: Key(Strings),
    "sandbox.allowManagedExcludedCommandsOnly": Key(bool, MANAGED),
    "sandbox.ignoreViolations": Key(dict[str, Strings]),
    "sandbox.limits": Key(Any),
    "sandbox.enableWeakerNestedSandbox": Key(bool),
    "sandbox.enableWeakerNetworkIsolation": Key(bool),
    "sandbox.allowNestedUserNamespaces": Key(bool),
    "sandbox.allowNewRepositories": Key(bool),
    "sandbox.allowAppleEvents": Key(bool, TRUSTED, "2.1.181"),
    "sandbox.enabledPlatforms": Key(Any, MANAGED),
    "sandbox.ripgrep": Key(Section),
    "sandbox.bwrapPath": Key(Any, MANAGED),
    "sandbox.socatPath": Key(Any, MANAGED),
    "sandbox.network": Key(Section),
    ALLOWED: Key(Strings),
    DENIED: Key(Strings, since="2.1.113"),
    STRICT: Key(bool, TRUSTED, "2.1.219"),
    MANAGED_ONLY: Key(bool, MANAGED),
    "sandbox.network.covers": Key(Any),
    "sandbox.network.allow": Key(Any),
    "sandbox.network.ask": Key(Any),
    "sandbox.network.deny": Key(Any),
    "sandbox.network.trustGitOverSsh": Key(Strings),
    "sandbox.network.allowUnixSockets": Key(Strings),
    "sandbox.network.allowAllUnixSockets": Key(bool),
    "sandbox.network.allowLocalBinding": Key(bool),
    "sandbox.network.allowLocalPorts": Key(list[int]),
    "sandbox.network.allowMachLookup": Key(list[Annotated[str, Meta(pattern=r"^[^*]*\*?$")]]),
    "sandbox.network.httpProxyPort": Key(float),
    "sandbox.network.socksProxyPort": Key(float),
    "sandbox.network.tlsTerminate": Key(Section, TRUSTED),
    "sandbox.filesystem": Key(Section),
    ALLOW_WRITE: Key(Strings),
    DENY_WRITE: Key(Strings),
    DENY_READ: Key(Strings),
    ALLOW_READ: Key(Strings),
    "sandbox.filesystem.allow": Key(Any),
    "sandbox.filesystem.ask": Key(Any),
    "sandbox.filesystem.deny": Key(Any),
    "sandbox.filesystem.allowManagedReadPathsOnly": Key(bool, MANAGED),
    "sandbox.filesystem.disabled": Key(bool, TRUSTED),
    "sandbox.credentials": Key(Section),
    "sandbox.credentials.preset": Key(str | Section | Strings),
    CREDENTIAL_FILES: Key(list[CredentialFile]),
    CREDENTIAL_VARIABLES: Key(list[CredentialVariable]),
    "sandbox.credentials.allowPlaintextInject": Key(bool, TRUSTED),
    "sandbox.credentials.awsPairs": Key(list[Section], TRUSTED, "2.1.224"),
    "sandbox.credentials.sigv4": Key(Section, TRUSTED),
    "permissions": Key(Section),
    "permissions.allow": Key(list[Any]),
    "permissions.ask": Key(list[Any]),
    "permissions.deny": Key(list[Any]),
    "permissions.defaultMode": Key(MODES),
    "permissions.additionalDirectories": Key(Strings),
    "permissions.disableBypassPermissionsMode": Key(Literal["disable"]),
    "permissions.disableAutoMode": Key(Literal["disable"]),
    # These have nothing to do with the sandbox, yet a wrong type in one switches it off too.
    "alwaysThinkingEnabled": Key(bool),
    "apiKeyHelper": Key(str),
    "cleanupPeriodDays": Key(Annotated[int, Meta(ge=1)]),
    "enabledPlugins": Key(Section),
    "env": Key(Section),
    "includeCoAuthoredBy": Key(bool),
    "model": Key(str),
    "statusLine": Key(Section),
    "hooks": Key(Any),
    "allowManagedPermissionRulesOnly": Key(bool, MANAGED),
}
# Every key of these sections is in the table, so any other is unknown.
SECTIONS = tuple(key for key in KEYS if any(other.startswith(f"{key}.") for other in KEYS))


def fragment(key: str, value: Any) -> str:
    """A setting as JSON that a settings file can take."""
    for name in reversed(key.split(".")):
        value = {name: value}
    return json.dumps(value, separators=(",", ":"))
