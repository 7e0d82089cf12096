"""Why a sandbox refused something, or let a host through. `reason` is only the words for it."""

from typing import Literal

Cause = Literal[
    # The proxy refused a host.
    "not-listed",
    "not-managed",
    "not-approved",
    "deny-listed",
    "refused-address",
    "proxy",
    # The proxy let a host through.
    "listed",
    "permitted",
    "declared",
    "approved",
    "unresolved",
    # A command named the host beforehand, and was free to reach it. That is no verdict.
    "announced",
    # Files.
    "read-only",
    "protected",
    "hidden",
    # The path is granted, but a grant does nothing until its path exists.
    "absent-grant",
    "git-config",
    "placeholder",
    # A tool said that it has no login or key, and the policy hides the place where it looks.
    "hidden-credential",
    "unset-variable",
    # The network, past the proxy.
    "no-route",
    "no-dns",
    "local-service",
    "listening",
    "socket",
    # macOS.
    "service",
    "apple-events",
    "system-policy",
    # The rest.
    "forbidden",
    # The sandbox did not start: for want of namespaces, on a path, or inside another.
    "start-failure",
    "start-path",
    "nested-sandbox",
    # The same work failed in the sandbox and passed outside. Its target is a guess.
    "outside-only",
    "security-module",
    "other",
]
REFUSED_BY_PROXY: frozenset[Cause] = frozenset(
    {"not-listed", "not-managed", "not-approved", "deny-listed", "refused-address", "proxy"}
)
BY_PROXY: frozenset[Cause] = REFUSED_BY_PROXY | {"listed", "permitted", "declared", "approved"}
