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
    # Files.
    "read-only",
    "protected",
    "hidden",
    # The network, past the proxy.
    "no-route",
    "no-dns",
    "listening",
    "socket",
    # macOS.
    "service",
    "apple-events",
    "system-policy",
    # The rest.
    "forbidden",
    "start-failure",
    "security-module",
    "other",
]
REFUSED_BY_PROXY: frozenset[Cause] = frozenset(
    {"not-listed", "not-managed", "not-approved", "deny-listed", "refused-address", "proxy"}
)
BY_PROXY: frozenset[Cause] = REFUSED_BY_PROXY | {"listed", "permitted", "declared", "approved"}
