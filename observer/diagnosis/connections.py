"""Remedies for what goes past the proxy: direct connections, local ports and Unix sockets."""

import posixpath

from msgspec import structs

from collectors.endpoints import split_endpoint
from collectors.inference.catalogue import NODE_PROXY
from observer.diagnosis import offers, reads, vetting
from observer.diagnosis.case import Case, Fix, Remedy
from observer.diagnosis.hosts import ASK_WHY
from observer.grants import hosts, places, types
from observer.grants.types import Socket

# A lookup has no port, and macOS shows it as 53.
WEB_PORTS = (None, 53, 80, 443, 8080, 8443)
STARTS_NODE = ("npm", "npx", "pnpm")
JAVA = ("java", "mvn", "mvnw", "gradle", "gradlew")
SAME_COMMAND = "Start the server in the same command"
# For a program: how it works with no socket.
WITHOUT_SOCKET = {
    "tsx": "Run `node --import tsx FILE`, which opens no socket",
    "jest": "Pass --no-watchman",
    "watchman": "Have the tool do without watchman, as `jest --no-watchman` does",
}


def direct(case: Case) -> Remedy:
    host, port = split_endpoint(case.target)
    if hosts.literal(host) and hosts.never_allow(host):
        text = f"The sandbox did its job: this is a link-local or metadata address. {ASK_WHY}"
        return Remedy(text, alarm=True)
    if hosts.is_loopback(host):
        return local_service(case)
    if case.event.call and case.agent.modes.is_offline(case.event.call.mode):
        return _offline(case)
    if port in WEB_PORTS and (variable := _proxy_variable(case)):
        cause = "This tool ignores the sandbox's proxy unless it is told"
        return offers.set_up(case, cause, f"For one command, set {variable}.")
    cause = "It went past the proxy, so no allowlist entry helps"
    if way := reads.way_for_git(case):
        cause += f". {way}"
    elif any(name in JAVA for name in case.programs):
        cause += ". Java ignores HTTPS_PROXY: fetch in your own terminal, then build with --offline"
    elif port in WEB_PORTS:
        cause += ". Have the tool use the proxy in HTTPS_PROXY"
    elif case.platform == "macos" and host in ("", "*"):
        cause += f". If the service is on localhost, set {case.key_of(types.LOCAL_PORTS)}"
    return offers.exclude(case, cause)


def _offline(case: Case) -> Remedy:
    if not case.policy.offline:
        return offers.done("commands had no network then, and your settings now give them one")
    title, name = case.agent.words.title, case.agent.name
    trust = " A project that you have not trusted can stay offline." * case.policy.read_only
    return Remedy(
        f"{title} gave commands no network. If the work needs one, `observer init --agent {name}`"
        f" shows how to open it, and what that costs.{trust}",
        topic="offline",
    )


def _proxy_variable(case: Case) -> str | None:
    """yarn has a variable of its own, though the program that is refused is node."""
    if variable := next((tool.proxy for tool in reversed(case.tools) if tool.proxy), None):
        return variable
    return NODE_PROXY if case.event.process in STARTS_NODE else None


def local_service(case: Case) -> Remedy:
    if case.platform == "macos":
        return offers.by_hand(case, "Let commands use this machine's ports", types.LOCAL_PORTS)
    return offers.exclude(case, f"Each command has a localhost of its own. {SAME_COMMAND}")


def listening(case: Case) -> Remedy:
    if case.platform == "linux":
        return Remedy("On Linux the sandbox lets a command listen: try a port above 1023.")
    return offers.by_hand(case, "Let commands listen on local ports", types.LOCAL_PORTS)


def socket(case: Case) -> Remedy:
    path = case.target
    if way := next(filter(None, map(WITHOUT_SOCKET.get, case.programs)), None):
        return Remedy(f"The sandbox blocks Unix sockets. {way}.")
    found = vetting.danger(case, Socket(path)) if path.startswith("/") else None
    if found and found.kind in ("credential", "escape"):
        return _guarded(case, found.why)
    if way := reads.way_for_git(case):
        cause = f"The sandbox did its job: it keeps your key agents from commands. {way}"
        return offers.exclude(case, cause, doubtful=True)
    if case.platform == "linux":
        only_all = offers.warning(case, types.ALL_SOCKETS)
        return offers.exclude(case, f"Linux cannot allow one socket alone, and {only_all}")
    if not path.startswith("/"):
        return Remedy(f"The unified log has the socket's path, for {case.key_of(Socket)}.")
    # Sockets often get a new name on each start, so their folder is the better grant.
    folder = posixpath.dirname(path)
    return grant(case, path if vetting.danger(case, Socket(folder)) else folder)


def grant(case: Case, path: str) -> Remedy:
    fix = Fix(Socket(path), target=places.portable(path))
    return offers.by_fix(case, "If you trust what listens there, allow it", fix)


def _guarded(case: Case, why: str) -> Remedy:
    is_credential = places.is_credential(case.target)
    if is_credential:
        why = "this socket gives out credentials"
    cause = ". ".join(filter(None, (f"The sandbox did its job: {why}", reads.way_for_git(case))))
    found = offers.exclude(case, cause, shortest=2, doubtful=True)
    return structs.replace(found, alarm=is_credential)
