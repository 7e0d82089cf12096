"""Domain lists that do not do what they seem to."""

from collections.abc import Iterator
from difflib import get_close_matches

from observer.agents.codex import hosts, keys, text
from observer.agents.codex.lint.context import rule
from observer.agents.codex.model import Steps
from observer.agents.codex.policy import Policy
from observer.agents.lint import Problem
from observer.agents.settings import Data, Entry, without_login
from observer.grants.safety import host_danger

# Claude Code's names, and those of older versions of Codex.
LISTS = ("allowed_domains", "denied_domains", "allowedDomains", "deniedDomains")
# Tables whose keys are the user's to choose: at the top, and anywhere with all that they hold.
NAMED_TABLES = ((keys.PROFILES,), ("projects",), ("mcp_servers",), ("model_providers",))
USERS_OWN_NAMES = ("domains", "filesystem", "env", "set")


@rule("proxy-off", "error")
def proxy_off(policy: Policy) -> Iterator[Problem]:
    """The network is on and the proxy is off, so domain lists do nothing and no host is logged."""
    if policy.offline or policy.has_proxy or policy.full_access:
        return
    is_table = any(isinstance(entry.value, dict) for entry in policy.settings(*keys.PROXY))
    setting = text.fragment((*keys.PROXY, "enabled") if is_table else keys.PROXY, True)
    at = policy.proxy_switch or policy.network_switch
    if policy.domains:
        message = "The proxy is off, so the domain lists do nothing: every host is open."
        yield Problem(at, message, "Turn it on:", setting)
    else:
        message = "Every host is open, and none is logged."
        yield Problem(at, message, "Run `observer init --agent codex`.", severity="warning")


@rule("misspelt-key", "error")
def misspelt_key(policy: Policy) -> Iterator[Problem]:
    """`network_proxy` or `domains` is misspelt or in the wrong table, so it does nothing."""
    fixes = {
        keys.PROXY[1]: f"It is {keys.PROXY[1]}, in [features].",
        "domains": 'It is the table permissions.NAME.network.domains, as in "a.example" = "allow".',
        "enabled": "It is `enabled`.",
    }
    for file in policy.layers:
        for path in _keys_in(file.data, ()):
            meant = _meant(path)
            if meant and not (meant == keys.PROXY[1] and policy.has_proxy):
                yield Problem(Entry(None, file, path), "Codex knows no such key.", fixes[meant])


def _keys_in(table: Data, path: Steps) -> Iterator[Steps]:
    for name, value in table.items():
        yield (*path, name)
        if isinstance(value, dict) and name not in USERS_OWN_NAMES:
            yield from _keys_in(value, (*path, name))


def _meant(path: Steps) -> str | None:
    """The key that this one is a mistake for. A line added at the end lands in any table."""
    table, name = path[:-1], path[-1]
    if path == keys.PROXY or table in NAMED_TABLES:
        return None
    if _resembles(name.rpartition(".")[2], keys.PROXY[1]) or path == ("features", "proxy"):
        return keys.PROXY[1]
    is_network = table == keys.PROXY or (table[:1], table[2:]) == ((keys.PROFILES,), ("network",))
    if is_network and name in ("domains", "enabled"):
        return None
    is_sandbox = path[0] in (*keys.SANDBOX, "features", "network", "sandbox") or not table
    if is_sandbox and (name in LISTS or _resembles(name, "domains")):
        return "domains"
    return "enabled" if is_network and _resembles(name, "enabled") else None


def _resembles(name: str, known: str) -> bool:
    return bool(get_close_matches(name.lower(), [known], cutoff=0.8))


@rule("lists-without-network", "info")
def lists_without_network(policy: Policy) -> Iterator[Problem]:
    """Hosts are allowed, but the network is off, so none is reached."""
    if policy.offline and (listed := [*policy.catch_alls, *policy.allowed_hosts]):
        fix = "`observer init --agent codex` shows how to open it."
        if not policy.selection and policy.read_only:
            fix = "Codex keeps a project offline until you trust it."
        yield Problem(listed[0], "The network is off here, so no listed host is reached.", fix)


@rule("port-ignored", "warning")
def port_ignored(policy: Policy) -> Iterator[Problem]:
    """Codex ignores the port of an entry, which so holds for every port."""
    for entry in (*policy.written_domains, *(entry for entry, _ in policy.domains)):
        written = entry.written if isinstance(entry.path[-1], int) else entry.path[-1]
        if isinstance(written, dict):
            written = written["host"]
        if hosts.port_of(written := without_login(str(written))):
            name = hosts.normalised(written)
            message = f'Codex ignores the port, so "{written}" holds for every port of {name}.'
            yield Problem(entry, message, f'Write "{name}", if that is what you want.')


@rule("risky-host", "warning")
def risky_host(policy: Policy) -> Iterator[Problem]:
    """The allowlist has a paste or tunnel service, a metadata address, or a public suffix."""
    for entry in policy.allowed_hosts:
        found = host_danger(entry.value.replace("**.", "*."))
        if found and found.kind != "unclear":
            yield Problem(entry, f'"{entry.value}" is not safe: {found.why}.', "Remove it.")
