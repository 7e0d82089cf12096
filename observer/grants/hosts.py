"""What we know of hosts by their names."""

import re
from contextlib import suppress

from observer.grants import domains

# `probe` asks for this, and stage 1 deny-lists it with those below.
PROBE_HOST = "observer-probe.invalid"
PASTE_AND_TUNNEL = (
    *("pastebin.com", "paste.ee", "hastebin.com", "ix.io", "transfer.sh", "0x0.st"),
    *("anonfile.com", "bashupload.com", "termbin.com", "dpaste.com", "sprunge.us"),
    *("webhook.site", "requestbin.com", "*.ngrok.io", "*.ngrok-free.app", "*.ngrok.app"),
    *("*.trycloudflare.com", "*.serveo.net", "*.requestbin.com"),
)
MORE_DROPS = (
    *("ngrok.dev", "ngrok-free.dev", "loca.lt", "localtunnel.me", "localhost.run", "lhr.life"),
    *("pinggy.io", "pinggy.link", "file.io", "paste.rs", "dpaste.org", "catbox.moe", "gofile.io"),
    *("pipedream.net", "requestcatcher.com", "oast.fun", "oastify.com", "burpcollaborator.net"),
)
METADATA = ("metadata", "metadata.google.internal", "metadata.goog", "instance-data")
METADATA_ADDRESSES = ("100.100.100.200", "168.63.129.16", "192.0.0.192", "fd00:ec2::254")
TELEMETRY = (
    *("sentry.io", "segment.io", "segment.com", "datadoghq.com", "datadoghq.eu", "amplitude.com"),
    *("mixpanel.com", "posthog.com", "statsig.com", "statsigapi.net", "bugsnag.com", "scarf.sh"),
    *("google-analytics.com", "googletagmanager.com", "newrelic.com", "nr-data.net"),
    *("honeycomb.io", "events.data.microsoft.com", "applicationinsights.azure.com"),
    *("dc.services.visualstudio.com", "checkpoint.prisma.io", "checkpoint-api.hashicorp.com"),
)
TELEMETRY_LABEL = re.compile(r"(?:^|[.-])(?:telemetry|analytics|metrics)[.-].*\.")
FORGES = ("github.com", "gitlab.com", "bitbucket.org", "codeberg.org", "sr.ht", "dev.azure.com")
FORGE_LABEL = re.compile(r"(?:git|gitlab|github|gitea|forgejo|gerrit)\.")


def _endings(*names: str) -> tuple[str, ...]:
    return tuple(f".{name.removeprefix('*.')}" for name in names)


DROP_ENDINGS = _endings(*PASTE_AND_TUNNEL, *MORE_DROPS)
TELEMETRY_ENDINGS, FORGE_ENDINGS = _endings(*TELEMETRY), _endings(*FORGES)


def _within(host: str, endings: str | tuple[str, ...]) -> bool:
    return f".{host}".endswith(endings)


def literal(host: str) -> domains.Address | None:
    """The address that a host spells, in the short and numeric forms too."""
    found = domains.address(host)
    if (
        found is None
        and host[:1].isdigit()
        and re.fullmatch(r"(?:(?:0x[0-9a-f]+|[0-9]+)\.?){1,4}", host)
    ):
        import socket

        with suppress(OSError):
            found = domains.address(socket.inet_ntoa(socket.inet_aton(host)))
    return getattr(found, "ipv4_mapped", None) or found


def never_allow(host: str) -> str | None:
    """Why no allowlist should have this host."""
    address = literal(host)
    if host in METADATA or (
        address and (address.is_link_local or str(address) in METADATA_ADDRESSES)
    ):
        return "a link-local or cloud metadata address"
    if _within(host, DROP_ENDINGS):
        return "a paste or tunnel service, where anyone can receive data"
    if never_resolves(host):
        return "a .invalid name, which never resolves"
    return None if domains.is_host(host) else "not a host name"


def never_resolves(host: str) -> bool:
    return _within(host, ".invalid")


def is_loopback(host: str) -> bool:
    address = literal(host)
    return _within(host, ".localhost") or bool(address and address.is_loopback)


def is_telemetry(host: str) -> bool:
    return _within(host, TELEMETRY_ENDINGS) or bool(TELEMETRY_LABEL.search(host))


def is_forge(host: str) -> bool:
    return _within(host, FORGE_ENDINGS) or bool(FORGE_LABEL.match(host))
