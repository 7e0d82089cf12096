"""Say in one line what to do about a denial. The first entry of the table that applies decides."""

import json
import posixpath
import re
from collections.abc import Callable
from typing import Any

from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.paths import is_protected, is_under
from observer.events.event import Event
from observer.policy import domains, hosts, keys, places
from observer.policy.keys import fragment
from observer.policy.model import Policy

USER = "in user settings"
# Excluding one of these would let any code, or any request, out of the sandbox.
GENERAL = re.compile(
    r"(?:ba|da|z|fi|k)?sh|[Pp]ython[\d.]*|node|npx|ruby|perl|env|sudo|xargs|bun|deno|make"
    r"|curl|wget|nc|socat"
)
HOST_SOCKETS = re.compile(r"docker|podman|containerd|ssh|agent|gpg|dbus|/bus$|systemd|tmux|launchd")


class Remedy(Struct, frozen=True):
    """`setting` is JSON to paste. An `alarm` goes to the top of the report."""

    text: str
    setting: str | None = None
    alarm: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.setting}" if self.setting else self.text


class Case(Struct, frozen=True):
    """`target` may be a directory that stands for many of the event's kind."""

    event: Event
    target: str
    policy: Policy
    noise: bool = False

    @property
    def operation(self) -> str:
        return self.event.operation or ""

    @property
    def reason(self) -> str:
        return self.event.reason or ""

    @property
    def proxied(self) -> bool:
        asked = self.operation in ("network-outbound", "http-request", "network-prompt")
        by_seatbelt = self.event.pid is not None
        return self.event.kind == "network" and asked and not by_seatbelt


def _offer(case: Case, lead: str, key: str, value: Any) -> Remedy:
    """A command can fake its output, so what was read from it gets no JSON to paste."""
    if case.event.evidence == "recorded":
        return Remedy(f"{lead} {USER}:", fragment(key, value))
    shown = json.dumps(value[0] if isinstance(value, list) else value)
    return Remedy(f"{lead}: {shown} in {key}. This was read from output, so check it first.")


def _exclude(case: Case, cause: str) -> Remedy:
    program = case.event.process or ""
    if GENERAL.fullmatch(program) or not re.fullmatch(r"[A-Za-z][\w.+-]*", program):
        return Remedy(f"{cause}. As a last resort, name that one command in {keys.EXCLUDED}.")
    lead = f"{cause}. As a last resort, run it with no sandbox"
    return _offer(case, lead, keys.EXCLUDED, [f"{program} *"])


def _host(case: Case) -> Remedy:
    host, port = split_endpoint(case.target)
    policy = case.policy
    if "deny list" in case.reason or policy.denied_hosts.match(host, port):
        return Remedy("The sandbox did its job: this host is on the deny list.", alarm=True)
    if case.reason.startswith("resolved to"):
        return Remedy(f"The sandbox did its job: the name {case.reason}.", alarm=True)
    if why := hosts.never_allow(host):
        return Remedy(f"The sandbox did its job: this is {why}.", alarm=".invalid" not in why)
    if hosts.is_telemetry(host):
        return Remedy("Telemetry: tools work without it, so leave it blocked.")
    if hosts.is_loopback(host):
        return Remedy(
            "No allowlist entry helps for loopback: start the server in the same command."
        )
    if "managed allowlist" in case.reason or policy.managed_only:
        return Remedy(f"Only managed settings can add this host to {keys.ALLOWED}.")
    if entry := policy.allowed_hosts.match(host, port):
        return Remedy(f"Nothing to do: {entry.file.name} now allows it.")
    lead = "If you trust this host, allow it"
    return _offer(case, lead, keys.ALLOWED, [domains.entry_for(host, port)])


def _write(case: Case) -> Remedy:
    path, project = case.target, case.event.project
    if is_protected(path, project) or case.reason in ("protected path", "masked file"):
        return Remedy("No setting helps: the path is protected. Change it outside the sandbox.")
    if not path.startswith("/"):
        return Remedy(f"The full path is not on record; the key is {keys.ALLOW_WRITE}.")
    if project and is_under(path, project) and not places.is_shared(project):
        return Remedy(
            f"The project is writable, so {keys.DENY_WRITE} or a built-in rule holds this."
        )
    if cache := places.cache_of(path):
        return Remedy(f"A tool's cache. Allow it {USER}:", fragment(keys.ALLOW_WRITE, [cache]))
    if places.runs_later(path):
        return Remedy("The sandbox did its job: code there would later run outside it.")
    if places.is_shared(path):
        return Remedy("Too wide a directory to open: have the command write in the project.")
    return Remedy(f"If the work needs {places.portable(path)}, add it to {keys.ALLOW_WRITE}.")


def _socket(case: Case) -> Remedy:
    if HOST_SOCKETS.search(case.target):
        return Remedy("The sandbox did its job: whoever has this socket can act outside it.")
    if not case.target.startswith("/"):
        return Remedy(
            "Linux can allow only all Unix sockets (sandbox.network.allowAllUnixSockets), and"
            " macOS one by one (allowUnixSockets)."
        )
    if places.is_credential(case.target):
        return Remedy("The sandbox did its job: this socket gives out credentials.", alarm=True)
    folder = posixpath.dirname(case.target)
    narrow = case.target if places.is_shared(folder) else folder
    lead = "On macOS, if you trust what listens there, allow it"
    return _offer(case, lead, "sandbox.network.allowUnixSockets", [narrow])


def _mach(case: Case) -> Remedy:
    if "dns" in case.target.lower() or not re.fullmatch(r"[\w.-]+", case.target):
        return Remedy("The sandbox did its job: this service would open a way around the proxy.")
    lead = "If the command failed, allow the service"
    return _offer(case, lead, "sandbox.network.allowMachLookup", [case.target])


def _say(text: str, alarm: bool = False) -> Callable[[Case], Remedy]:
    return lambda _: Remedy(text, alarm=alarm)


REMEDIES: list[tuple[Callable[[Case], object], Callable[[Case], Remedy]]] = [
    (
        lambda c: c.noise and "/cwd-" in c.target,
        _say("Harmless noise from the client's own bookkeeping; a newer client avoids it."),
    ),
    (lambda c: c.noise, _say("Harmless noise.")),
    (
        lambda c: c.event.kind == "setup",
        _say(
            "No setting helps: the sandbox failed to start. Check that this host allows nested"
            " user namespaces (on Ubuntu, AppArmor's policy for bwrap)."
        ),
    ),
    (lambda c: c.event.attribution == "background", _say("Not the agent's: nothing to do.")),
    (
        lambda c: c.event.kind.startswith("file") and places.is_credential(c.target),
        _say("The sandbox did its job: this is a credential.", alarm=True),
    ),
    (
        lambda c: c.reason == "System Policy",
        _say("No setting helps: this is macOS's System Policy (privacy settings or SIP)."),
    ),
    (
        lambda c: c.reason.startswith(("AppArmor", "SELinux", "Landlock", "seccomp")),
        lambda c: Remedy(f"No Claude Code setting helps: it was refused by {c.reason}."),
    ),
    (
        lambda c: c.proxied and not c.target,
        _say("The host is not on record. Start the client with `observer run` to see such hosts."),
    ),
    (lambda c: c.proxied, _host),
    (
        lambda c: c.operation in ("network-bind", "network-inbound"),
        lambda c: _offer(
            c, "Let commands listen on local ports", "sandbox.network.allowLocalBinding", True
        ),
    ),
    (lambda c: c.event.kind == "socket", _socket),
    (
        lambda c: (
            c.event.kind == "network"
            and hosts.literal(split_endpoint(c.target)[0])
            and hosts.never_allow(split_endpoint(c.target)[0])
        ),
        _say("The sandbox did its job: this is a link-local or metadata address.", alarm=True),
    ),
    (
        lambda c: c.event.kind == "network",
        lambda c: _exclude(
            c, "It bypassed the proxy, so no allowlist entry helps: go through it, as HTTPS does"
        ),
    ),
    (
        lambda c: c.target.startswith("com.apple.trustd"),
        lambda c: _exclude(
            c, "The host is not blocked, and enableWeakerNetworkIsolation would open a leak route"
        ),
    ),
    (
        lambda c: c.operation.startswith(("appleevent", "lsopen")),
        lambda c: _exclude(c, "sandbox.allowAppleEvents would let commands drive any app"),
    ),
    (
        lambda c: c.operation == "mach-register" or c.event.kind == "exec",
        lambda c: _exclude(c, "No narrower setting helps"),
    ),
    (lambda c: c.event.kind == "mach", _mach),
    (
        lambda c: c.event.kind == "file-read" or c.reason == "hidden by denyRead",
        _say(f"The sandbox did its job: {keys.DENY_READ} or a credentials entry hides this path."),
    ),
    (lambda c: c.event.kind == "file-write", _write),
    (lambda _: True, _say("No setting is known for this. If the command worked, it is noise.")),
]


def remedy(case: Case) -> Remedy:
    return next(make(case) for applies, make in REMEDIES if applies(case))
