"""The faults of a TOML file that stop Codex, as far as the sandbox's keys go."""

from collections.abc import Iterator
from typing import Any

from observer.agents.codex import keys
from observer.agents.settings import Data, Fault, KeyPath

# A shape is a type, a tuple of the allowed words, a list of one shape, a table, or a choice.
ANY_KEY = "*"


class Either(list[Any]):
    """The first shape is for a table, and the second for any other value."""


ACCESS = ("read", "write", "deny", "none")
DOMAINS = {ANY_KEY: ("allow", "deny")}
NETWORK = dict.fromkeys(keys.NETWORK_SWITCHES, bool) | {"domains": DOMAINS}
FILESYSTEM = {
    "glob_scan_max_depth": int,
    "deny_read": [str],
    ANY_KEY: Either([{ANY_KEY: ACCESS}, ACCESS]),
}
PROFILE = {
    "extends": str,
    "network": NETWORK,
    "filesystem": FILESYSTEM,
    "workspace_roots": {ANY_KEY: bool},
}
CONFIG = {
    "approval_policy": Either([{}, ("on-request", "on-failure", "never", "untrusted")]),
    keys.DEFAULT: str,
    keys.MODE: tuple(keys.MODES),
    keys.OLDER: {
        **dict.fromkeys(("network_access", "exclude_slash_tmp", "exclude_tmpdir_env_var"), bool),
        "writable_roots": [str],
    },
    keys.PROFILES: {ANY_KEY: PROFILE},
    keys.ENVIRONMENT: {"exclude": [str], "filters": {ANY_KEY: str}},
    "features": {"network_proxy": Either([NETWORK, bool])},
    "projects": {ANY_KEY: {"trust_level": ("trusted", "untrusted")}},
}
REQUIREMENTS = {
    "allowed_sandbox_modes": [str],
    keys.OFFERED: {ANY_KEY: bool},
    keys.DEFAULT: str,
    "features": {"network_proxy": bool},
    keys.PROFILES: {"filesystem": {"deny_read": [str]}},
    keys.REQUIRED: NETWORK
    | {"managed_allowed_domains_only": bool, "allowed_domains": [str], "denied_domains": [str]},
}
NAMES = {bool: "true or false", str: "a string", int: "a number"}


def faults_in(data: Data, is_requirements: bool) -> Iterator[Fault]:
    yield from _misfits(data, REQUIREMENTS if is_requirements else CONFIG, ())
    if "profile" in data:
        yield Fault("it is no longer supported; use --profile with NAME.config.toml", ("profile",))
    if data.get("approval_policy") == "untrusted":
        yield Fault('"untrusted" is no longer supported', ("approval_policy",))


def _misfits(value: Any, shape: Any, path: KeyPath) -> Iterator[Fault]:
    if isinstance(shape, Either):
        shape = shape[0] if isinstance(value, dict) else shape[1]
    if isinstance(shape, dict) and isinstance(value, dict):
        for name, inner in value.items():
            if inner_shape := shape.get(name, shape.get(ANY_KEY)):
                yield from _misfits(inner, inner_shape, (*path, name))
    elif isinstance(shape, list) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from _misfits(item, shape[0], (*path, index))
    elif isinstance(shape, dict | list):
        yield Fault(f"it must be {'a table' if isinstance(shape, dict) else 'a list'}", path)
    elif isinstance(shape, tuple):
        if value not in shape:
            yield Fault(_not_one_of(shape, value), path)
    elif not isinstance(value, shape):
        yield Fault(f"it must be {NAMES[shape]}", path)


def _not_one_of(words: tuple[str, ...], value: Any) -> str:
    hint = "; a name with a dot needs quotes" if isinstance(value, dict) else ""
    return f"it must be one of {', '.join(words)}{hint}"


def path_fault(path: str, access: object) -> str | None:
    """Why Codex refuses to start with this entry in the selected profile."""
    if not path.startswith(("/", "~/", ":")) and path != "~":
        return "a path must be absolute, or start with ~/ or a colon"
    if access in ("read", "write") and any(sign in path.removesuffix("/**") for sign in "*?["):
        return 'a path with a wildcard can only be "deny"'
    return None
