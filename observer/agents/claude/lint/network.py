"""Domains, proxies and sockets."""

import re
from collections.abc import Iterator

from collectors.paths import has_glob
from observer.agents.claude import keys
from observer.agents.claude.grant_keys import SOCKETS
from observer.agents.claude.keys import fragment
from observer.agents.claude.lint.context import Context, rule
from observer.agents.claude.lint.vetting import unsafe
from observer.agents.lint import Problem
from observer.agents.settings import (
    Entry,
)
from observer.grants import domains, hosts
from observer.grants.hosts import PROBE_HOST
from observer.grants.safety import host_danger
from observer.grants.types import Host, MachService, Socket


def _listed(context: Context) -> list[Entry]:
    return context.policy.entries(keys.ALLOWED) + context.policy.entries(keys.DENIED)


def _name(entry: Entry) -> str:
    return domains.split_entry(entry.value)[0]


@rule("domain-never-matches", "warning")
def domain_never_matches(context: Context) -> Iterator[Problem]:
    """An entry has a scheme, a path, a network mask, an inner `*` or a trailing dot."""
    for entry in _listed(context):
        if flaw := domains.flaw(entry.value, denying=entry.key == keys.DENIED):
            message = f'"{entry.value}" never matches: {flaw}.'
            bare = re.sub(r"^\w+://|/.*", "", entry.value.strip()).strip(".")
            if domains.flaw(bare) or re.search(r"/\d+$", entry.value):
                yield Problem(entry, message, "Write host, host:port or *.domain.")
            else:
                setting = fragment(entry.key, [bare])
                yield Problem(entry, message, "Write the bare host:", setting)


@rule("ipv6-unbracketed", "warning")
def ipv6_unbracketed(context: Context) -> Iterator[Problem]:
    """An IPv6 address has no brackets, so its last group can be taken for a port."""
    for entry in _listed(context):
        if ":" in entry.value and entry.value[0] != "[" and domains.address(entry.value):
            message = (
                f'"{entry.value}" is ambiguous: without brackets, its end can be read as a port.'
            )
            setting = fragment(entry.key, [f"[{entry.value}]"])
            yield Problem(entry, message, "Bracket it:", setting)
        elif entry.value.startswith("[") and context.older_than("2.1.229"):
            yield Problem(entry, "Bracketed IPv6 needs client 2.1.229.", "Upgrade Claude Code.")


@rule("allows-every-host", "warning")
def allows_every_host(context: Context) -> Iterator[Problem]:
    """`*` allows every host, even in strict mode."""
    for entry in context.policy.listed_hosts:
        if _name(entry) == "*":
            message = f'"{entry.value}" lets commands reach every host, even in strict mode.'
            yield Problem(entry, message, "Remove it; `observer propose` lists the hosts in use.")


@rule("shared-wildcard", "warning")
def shared_wildcard(context: Context) -> Iterator[Problem]:
    """An entry opens a public suffix, shared hosting, a paste service or a metadata address."""
    for entry, found in unsafe(context.policy, Host):
        name, port = domains.split_entry(entry.value)
        denied = context.policy.denied_hosts.match(name, port or -1)
        if name != "*" and not denied:
            message = f'"{entry.value}" is not safe: {found.why}.'
            yield Problem(entry, message, "Remove it, and list the exact hosts that you need.")


@rule("wildcard-without-apex", "info")
def wildcard_without_apex(context: Context) -> Iterator[Problem]:
    """`*.example` does not match `example` itself."""
    for entry in context.policy.entries(keys.ALLOWED):
        name = _name(entry)
        if not name.startswith("*.") or host_danger(name) or host_danger(name[2:]):
            continue
        if not context.policy.listed_hosts.match(name[2:], None):
            message = f'"{entry.value}" does not match its apex, {name[2:]}.'
            yield Problem(
                entry, message, "If you need that too, add:", fragment(entry.key, [entry.value[2:]])
            )


@rule("loopback-domain", "warning", "linux")
def loopback_domain(context: Context) -> Iterator[Problem]:
    """On Linux, loopback skips the proxy and stays in the sandbox, so listing it does nothing."""
    for entry in context.policy.entries(keys.ALLOWED):
        if hosts.is_loopback(_name(entry)):
            message = (
                f'On Linux "{entry.value}" does nothing: loopback skips the proxy, and is private'
                " to each command."
            )
            yield Problem(
                entry,
                message,
                "Start the server in the same command, or exclude the client command.",
            )


@rule("allow-is-denied", "warning")
def allow_is_denied(context: Context) -> Iterator[Problem]:
    """An allowed host is also deny-listed, and the deny wins."""
    for entry in context.policy.entries(keys.ALLOWED):
        name, port = domains.split_entry(entry.value)
        if denial := context.policy.denied_hosts.match(name, port or -1):
            message = (
                f'"{entry.value}" is refused all the same, by "{denial.value}" in'
                f" {denial.file.name}."
            )
            yield Problem(entry, message, "Remove one of the two.")


@rule("allowlist-not-strict", "warning")
def allowlist_not_strict(context: Context) -> Iterator[Problem]:
    """Without `strictAllowlist` the list only pre-approves hosts. In stage 1 this only informs."""
    policy = context.policy
    listed = next((entry for entry in policy.settings(keys.ALLOWED) if entry.value), None)
    if policy.strict or not (listed or policy.enabled):
        return
    in_stage_one = not listed or any(entry.value == PROBE_HOST for entry in policy.denied_hosts)
    yield Problem(
        listed or policy.setting("sandbox.enabled"),
        "Without strictAllowlist no allowlist is a limit: the permission mode decides about"
        " unlisted hosts, and bypassPermissions lets them all through.",
        "When `observer propose` is ready, set in user or managed settings:",
        fragment(keys.STRICT, True),
        "info" if in_stage_one else None,
    )


@rule("allow-dropped", "warning")
def allow_dropped(context: Context) -> Iterator[Problem]:
    """Strict mode drops what project files allow, and a managed-only list what any other does."""
    policy = context.policy
    mode = "allowManagedDomainsOnly" if policy.managed_only else "strictAllowlist"
    for entry in policy.listed_hosts:
        name, port = domains.split_entry(entry.value)
        by_web_fetch = entry.key == "permissions.allow" and "WebFetch" in entry.written
        if entry in policy.allowed_hosts or domains.flaw(entry.value) or by_web_fetch:
            continue
        if not policy.allowed_hosts.match(name, port or -1):
            message = f'{mode} drops "{entry.value}", because it is in {entry.file.scope} settings.'
            scope = "managed" if policy.managed_only else "user"
            fix = f"If you trust it, add to {scope} settings:"
            setting = fragment(keys.ALLOWED, [entry.value])
            yield Problem(entry, message, fix, setting)


@rule("webfetch-opens-host", "info")
def webfetch_opens_host(context: Context) -> Iterator[Problem]:
    """A `WebFetch(domain:)` allow rule also opens the host to shell commands."""
    for entry in context.policy.allowed_hosts if context.policy.enabled else ():
        if entry.key == "permissions.allow" and (text := entry.written).startswith("WebFetch"):
            message = f"{text} also lets sandboxed commands reach {entry.value}."
            yield Problem(entry, message, "Remove the rule to close the host.")


@rule("network-allow-ignored", "warning", "linux")
def network_allow_ignored(context: Context) -> Iterator[Problem]:
    """`network.allow` and `network.ask` work on macOS only."""
    for key in ("sandbox.network.allow", "sandbox.network.ask"):
        for entry in filter(lambda entry: entry.value, context.written(key)):
            names = (
                [n for n in entry.value if isinstance(n, str)]
                if isinstance(entry.value, list)
                else []
            )
            message = (
                f"On Linux the client ignores {key} without a word; allowedDomains works"
                " everywhere."
            )
            setting = fragment(keys.ALLOWED, names) if names and key.endswith("allow") else None
            fix = "Use network.allowedDomains" + (":" if setting else ".")
            yield Problem(entry, message, fix, setting)


@rule("proxy-replaces-enforcement", "warning")
def proxy_replaces_enforcement(context: Context) -> Iterator[Problem]:
    """A proxy port replaces the client's own proxy, and with it both domain lists."""
    for name in ("httpProxyPort", "socksProxyPort"):
        for entry in context.policy.settings(f"sandbox.network.{name}"):
            message = (
                f"{name} replaces enforcement: the allow and deny lists no longer hold for that"
                " traffic."
            )
            yield Problem(
                entry, message, "Remove it, unless that proxy enforces your lists itself."
            )


@rule("docker-socket", "warning")
def docker_socket(context: Context) -> Iterator[Problem]:
    """An allowed socket or Mach service, such as Docker's or the clipboard, is a way out."""
    for entry, found in unsafe(context.policy, Socket, MachService):
        fix = "Remove it."
        if "docker" in entry.value:
            fix += ' Excluding "docker *" at least goes through the permission rules.'
        yield Problem(entry, f'"{entry.value}" is not safe: {found.why}.', fix)


@rule("socket-never-matches", "warning", "macos")
def socket_never_matches(context: Context) -> Iterator[Problem]:
    """A socket entry is a literal prefix of the physical path: no `*`, and `/private/tmp`."""
    listed = context.policy.entries(SOCKETS)
    for entry in listed:
        physical = f"/private{entry.value}"
        if has_glob(entry.value):
            folder = re.split(r"/[^/]*[*?\[]", entry.value)[0]
            message = f'"{entry.value}" is taken as a literal path prefix, star and all.'
            setting = fragment(SOCKETS, [folder or "/"])
            yield Problem(entry, message, "Name the folder:", setting)
        elif entry.value.startswith("/tmp/") and all(other.value != physical for other in listed):
            message = (
                "On macOS /tmp is a link to /private/tmp, and the sandbox sees the physical path."
            )
            fix = "List both, and point the program at the physical one:"
            setting = fragment(SOCKETS, [entry.value, physical])
            yield Problem(entry, message, fix, setting)
