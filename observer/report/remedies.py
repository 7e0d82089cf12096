"""Say in one line what to do about a denial. The first entry of the table that applies decides."""

import json
import posixpath
import re
from collections.abc import Callable

from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.paths import has_glob, is_protected, is_under
from observer.events.event import Event
from observer.policy import domains, grants, hosts, keys, places
from observer.policy.grant_keys import setting_of
from observer.policy.grants import Exclusion, Grant, Host, MachService, Socket, Switch, WritePath
from observer.policy.model import Policy
from observer.policy.safety import Danger, danger

USER = "in user settings"
GLOB = Danger("unclear", "settings would take this name for a pattern")


class Remedy(Struct, frozen=True):
    """`grant` is what would let the work run, and has passed the check. Only `_offer` sets it.

    A `doubtful` one is named in the text, and is for the user to ask for. An `alarm` goes to the
    top of the report.
    """

    text: str
    grant: Grant | None = None
    doubtful: bool = False
    alarm: bool = False

    @property
    def setting(self) -> str | None:
        """JSON to paste."""
        return keys.fragment(*setting_of(self.grant)) if self.grant and not self.doubtful else None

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


def _offer(grant: Grant, text: str, doubtful: bool = False) -> Remedy:
    found = danger(grant)
    return _refuse(found) if found else Remedy(text, grant, doubtful)


def _refuse(found: Danger) -> Remedy:
    if found.kind == "wide":
        return Remedy(f"Too wide to open: {found.why}. Have the command work in the project.")
    if found.kind == "unclear":
        return Remedy(f"No setting is offered: {found.why}.")
    return Remedy(f"The sandbox did its job: {found.why}.")


def _offer_on_evidence(case: Case, lead: str, grant: Grant) -> Remedy:
    """A command can fake its output, so what was read from it gets no JSON to paste."""
    if case.event.evidence == "recorded":
        return _offer(grant, f"{lead} {USER}:")
    key, value = setting_of(grant)
    shown = json.dumps(value[0] if isinstance(value, list) else value)
    text = f"{lead}: {shown} in {key}. This was read from output, so check it first."
    return _offer(grant, text, doubtful=True)


def _warning(switch: Switch) -> str:
    return f"{setting_of(switch)[0]} is not safe: {switch.risk}"


def _exclude(case: Case, cause: str) -> Remedy:
    program = case.event.process or ""
    grant = Exclusion(f"{program} *")
    if not re.fullmatch(r"[A-Za-z][\w.+-]*", program) or danger(grant):
        return Remedy(f"{cause}. As a last resort, name that one command in {keys.EXCLUDED}.")
    return _offer_on_evidence(case, f"{cause}. As a last resort, run it with no sandbox", grant)


def _host(case: Case) -> Remedy:
    host, port = split_endpoint(case.target)
    policy = case.policy
    if "deny list" in case.reason or policy.denied_hosts.match(host, port):
        return Remedy("The sandbox did its job: this host is on the deny list.", alarm=True)
    if case.reason.startswith("resolved to"):
        return Remedy(f"The sandbox did its job: the name {case.reason}.", alarm=True)
    if why := hosts.never_allow(host):
        return Remedy(
            f"The sandbox did its job: this is {why}.", alarm=not hosts.never_resolves(host)
        )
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
    return _offer_on_evidence(case, lead, Host(domains.entry_for(host, port)))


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
        return _offer(WritePath(cache), f"A tool's cache. Allow it {USER}:")
    if has_glob(path):
        return _refuse(GLOB)
    path = places.portable(path)
    text = f"If the work needs {path}, add it to {keys.ALLOW_WRITE}."
    return _offer(WritePath(path), text, doubtful=True)


def _socket(case: Case) -> Remedy:
    path = case.target
    if places.is_credential(path):
        return Remedy("The sandbox did its job: this socket gives out credentials.", alarm=True)
    if not path.startswith("/"):
        return Remedy(
            "macOS can allow a socket by its whole path (allowUnixSockets). Linux can allow only"
            f" all of them, and {_warning(grants.ALL_SOCKETS)}."
        )
    if found := danger(Socket(path)):
        return _refuse(found)
    # Sockets often get a new name on each start, so their folder is the better grant.
    folder = Socket(posixpath.dirname(path))
    lead = "On macOS, if you trust what listens there, allow it"
    return _offer_on_evidence(case, lead, Socket(path) if danger(folder) else folder)


def _mach(case: Case) -> Remedy:
    if has_glob(case.target):
        return _refuse(GLOB)
    lead = "If the command failed, allow the service"
    return _offer_on_evidence(case, lead, MachService(case.target))


def _is_credential(case: Case) -> bool:
    """A directory that stands for many credentials need not be one itself."""
    paths = (case.target, case.event.target or "")
    return case.event.kind.startswith("file") and any(map(places.is_credential, paths))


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
    (_is_credential, _say("The sandbox did its job: this is a credential.", alarm=True)),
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
        lambda c: _offer_on_evidence(c, "Let commands listen on local ports", grants.LOCAL_PORTS),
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
        lambda c: _exclude(c, f"The host is not blocked, and {_warning(grants.TRUST_SERVICE)}"),
    ),
    (
        lambda c: c.operation.startswith(("appleevent", "lsopen")),
        lambda c: _exclude(c, _warning(grants.APPLE_EVENTS)),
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
