"""Domain lists that do not do what they seem to."""

from collections.abc import Iterator
from difflib import get_close_matches

from observer.agents.codex import hosts, keys, text
from observer.agents.codex.lint.context import rule
from observer.agents.codex.policy import Policy
from observer.agents.lint import Problem
from observer.agents.settings import Entry
from observer.grants.safety import host_danger

# Claude Code's names, and those of older versions of Codex.
LISTS = ("allowed_domains", "denied_domains", "allowedDomains", "deniedDomains")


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
    """`network_proxy` or `domains` is misspelt or in the wrong table. Codex starts without it."""
    proxy = keys.PROXY[1]
    strays = [e for e in policy.table("features") if e.path[-1] != proxy] + policy.table()
    networks = policy.inherited("network")
    for entry in (*strays, *policy.inherited(), *networks):
        if not policy.has_proxy and _resembles(entry, proxy):
            yield Problem(entry, "Codex ignores this key.", f"It is {proxy}, in [features].")
    for entry in networks:
        if entry.path[-1] in LISTS or (
            entry.path[-1] != "domains" and _resembles(entry, "domains")
        ):
            fix = 'The table is `domains`, with lines such as "github.com" = "allow".'
            yield Problem(entry, "Codex ignores this key.", fix)


def _resembles(entry: Entry, name: str) -> bool:
    return bool(get_close_matches(str(entry.path[-1]).lower(), [name], cutoff=0.8))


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
        if isinstance(written, str) and hosts.port_of(written):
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
