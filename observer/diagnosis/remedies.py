"""Say in one line what to do about a denial."""

import json
import posixpath
import re
from collections.abc import Callable

from msgspec import Struct, structs

from collectors.causes import BY_PROXY, Cause
from collectors.endpoints import split_endpoint
from collectors.paths import has_glob, is_protected, is_under
from observer.agents import registry
from observer.agents.interface import Agent, Policy
from observer.events.event import Event
from observer.grants import domains, hosts, places, types
from observer.grants.safety import Danger, danger
from observer.grants.types import Exclusion, Grant, Host, MachService, Socket, Switch, WritePath

USER = "in user settings"
GLOB = Danger("unclear", "settings would take this name for a pattern")


class Remedy(Struct, frozen=True):
    """`grant` is what would let the work run, and has passed the check. Only `_offer` sets it.

    `setting` is that grant as text to paste. A doubtful grant has none: it is named in the text,
    for the user to ask for. An `alarm` goes to the top of the report.
    """

    text: str
    grant: Grant | None = None
    setting: str | None = None
    alarm: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.setting}" if self.setting else self.text


class Case(Struct, frozen=True):
    """`target` may be a directory that stands for many of the event's kind."""

    event: Event
    target: str
    agent: Agent
    policy: Policy
    noise: bool = False

    def key_of(self, kind: type | Switch) -> str:
        return self.agent.grants.key_of(kind)


def _danger(grant: Grant) -> Danger | None:
    return danger(grant, [agent.profile() for agent in registry.every()])


def _offer(case: Case, grant: Grant, text: str, doubtful: bool = False) -> Remedy:
    if found := _danger(grant):
        return _refuse(found)
    return Remedy(text, grant, None if doubtful else case.agent.grants.setting_of(grant))


def _refuse(found: Danger) -> Remedy:
    if found.kind == "wide":
        return Remedy(f"Too wide to open: {found.why}. Have the command work in the project.")
    if found.kind == "unclear":
        return Remedy(f"No setting is offered: {found.why}.")
    return Remedy(f"The sandbox did its job: {found.why}.")


def _offer_on_evidence(case: Case, lead: str, grant: Grant) -> Remedy:
    """A command can fake its output, so what was read from it gets no JSON to paste."""
    if case.event.evidence == "recorded":
        return _offer(case, grant, f"{lead} {USER}:")
    if isinstance(grant, Switch):
        key, shown = case.key_of(grant), "true"
    else:
        key, shown = case.key_of(type(grant)), json.dumps(structs.astuple(grant)[0])
    text = f"{lead}: {shown} in {key}. This was read from output, so check it first."
    return _offer(case, grant, text, doubtful=True)


def _warning(case: Case, switch: Switch) -> str:
    return f"{case.key_of(switch)} is not safe: {switch.risk}"


def _exclude(case: Case, cause: str) -> Remedy:
    program = case.event.process or ""
    grant = Exclusion(f"{program} *")
    if not re.fullmatch(r"[A-Za-z][\w.+-]*", program) or _danger(grant):
        key = case.key_of(Exclusion)
        return Remedy(f"{cause}. As a last resort, name that one command in {key}.")
    return _offer_on_evidence(case, f"{cause}. As a last resort, run it with no sandbox", grant)


def _host(case: Case) -> Remedy:
    host, port = split_endpoint(case.target)
    policy = case.policy
    if not host:
        return Remedy(
            "The host is not on record. Start the client with `observer run` to see such hosts."
        )
    if case.event.cause == "deny-listed" or policy.denied_hosts.match(host, port):
        return Remedy("The sandbox did its job: this host is on the deny list.", alarm=True)
    if case.event.cause == "refused-address":
        return Remedy(f"The sandbox did its job: the name {case.event.reason}.", alarm=True)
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
    if case.event.cause == "not-managed" or policy.managed_only:
        return Remedy(f"Only managed settings can add this host to {case.key_of(Host)}.")
    if entry := policy.allowed_hosts.match(host, port):
        return Remedy(f"Nothing to do: {entry.file.name} now allows it.")
    lead = "If you trust this host, allow it"
    return _offer_on_evidence(case, lead, Host(domains.entry_for(host, port)))


def _write(case: Case) -> Remedy:
    path, project = case.target, case.event.project
    if is_protected(path, project) or case.event.cause == "protected":
        return Remedy("No setting helps: the path is protected. Change it outside the sandbox.")
    if not path.startswith("/"):
        return Remedy(f"The full path is not on record; the key is {case.key_of(WritePath)}.")
    if project and is_under(path, project) and not places.is_shared(project):
        key = case.agent.words.deny_write
        return Remedy(f"The project is writable, so {key} or a built-in rule holds this.")
    if cache := places.cache_of(path):
        return _offer(case, WritePath(cache), f"A tool's cache. Allow it {USER}:")
    if has_glob(path):
        return _refuse(GLOB)
    path = places.portable(path)
    text = f"If the work needs {path}, add it to {case.key_of(WritePath)}."
    return _offer(case, WritePath(path), text, doubtful=True)


def _socket(case: Case) -> Remedy:
    path = case.target
    if places.is_credential(path):
        return Remedy("The sandbox did its job: this socket gives out credentials.", alarm=True)
    if not path.startswith("/"):
        key = case.key_of(Socket).rpartition(".")[2]
        return Remedy(
            f"macOS can allow a socket by its whole path ({key}). Linux can allow only"
            f" all of them, and {_warning(case, types.ALL_SOCKETS)}."
        )
    if found := _danger(Socket(path)):
        return _refuse(found)
    # Sockets often get a new name on each start, so their folder is the better grant.
    folder = Socket(posixpath.dirname(path))
    lead = "On macOS, if you trust what listens there, allow it"
    return _offer_on_evidence(case, lead, Socket(path) if _danger(folder) else folder)


def _mach(case: Case) -> Remedy:
    if case.target.startswith("com.apple.trustd"):
        return _exclude(case, f"The host is not blocked, and {_warning(case, types.TRUST_SERVICE)}")
    if has_glob(case.target):
        return _refuse(GLOB)
    lead = "If the command failed, allow the service"
    return _offer_on_evidence(case, lead, MachService(case.target))


def _is_credential(case: Case) -> bool:
    """A directory that stands for many credentials need not be one itself."""
    paths = (case.target, case.event.target or "")
    return case.event.kind.startswith("file") and any(map(places.is_credential, paths))


def _direct(case: Case) -> Remedy:
    host = split_endpoint(case.target)[0]
    if hosts.literal(host) and hosts.never_allow(host):
        text = "The sandbox did its job: this is a link-local or metadata address."
        return Remedy(text, alarm=True)
    cause = "It bypassed the proxy, so no allowlist entry helps: go through it, as HTTPS does"
    return _exclude(case, cause)


def _say(text: str) -> Callable[[Case], Remedy]:
    return lambda _: Remedy(text)


REMEDIES: dict[Cause, Callable[[Case], Remedy]] = {
    **dict.fromkeys(BY_PROXY, _host),
    "read-only": _write,
    "protected": _write,
    "hidden": lambda case: Remedy(
        f"The sandbox did its job: {case.agent.words.deny_read} or a credentials entry hides this"
        " path."
    ),
    "absent-grant": _say("The path is granted but did not exist. Make it outside the sandbox."),
    "git-config": _say(
        "No setting helps: .git/config is protected. Change it outside the sandbox."
    ),
    "placeholder": _say("This is a placeholder of the sandbox's. Give git the files by name."),
    "hidden-credential": _say("The sandbox did its job: it hides the login that this tool needs."),
    "unset-variable": _say("The sandbox did its job: it unsets this variable."),
    "local-service": lambda case: _exclude(case, "Start the server in the same command"),
    "start-path": _say("The sandbox failed to start on this path. Mend it, or the entry for it."),
    "nested-sandbox": _say("Turn off the tool's own sandbox, as with `--disable-sandbox`."),
    "outside-only": _say("It passed outside the sandbox. Find what it needs before you open any."),
    "no-route": _direct,
    "no-dns": _direct,
    "listening": lambda case: _offer_on_evidence(
        case, "Let commands listen on local ports", types.LOCAL_PORTS
    ),
    "socket": _socket,
    "service": _mach,
    "apple-events": lambda case: _exclude(case, _warning(case, types.APPLE_EVENTS)),
    "system-policy": _say(
        "No setting helps: this is macOS's System Policy (privacy settings or SIP)."
    ),
    "forbidden": lambda case: _exclude(case, "No narrower setting helps"),
    "start-failure": _say(
        "No setting helps: the sandbox failed to start. Check that this host allows nested"
        " user namespaces (on Ubuntu, AppArmor's policy for bwrap)."
    ),
    "security-module": lambda case: Remedy(
        f"No {case.agent.words.title} setting helps: it was refused by {case.event.reason}."
    ),
    "other": _say("No setting is known for this. If the command worked, it is noise."),
}


def remedy(case: Case) -> Remedy:
    event = case.event
    if case.noise and "/cwd-" in case.target:
        return Remedy("Harmless noise from the client's own bookkeeping; a newer client avoids it.")
    if case.noise:
        return Remedy("Harmless noise.")
    if event.attribution == "background" and event.cause != "start-failure":
        return Remedy("Not the agent's: nothing to do.")
    if _is_credential(case):
        return Remedy("The sandbox did its job: this is a credential.", alarm=True)
    return REMEDIES[event.cause](case)
