"""Remedies for the system's services and rules, and for a sandbox that does not start."""

from observer.diagnosis import offers
from observer.diagnosis.case import Case, Remedy
from observer.grants import types
from observer.grants.types import Exclusion, MachService

NO_START = "The sandbox failed to start"
NAMESPACES = "allow unprivileged user namespaces (on Ubuntu, with an AppArmor profile for bwrap)"


def service(case: Case) -> Remedy:
    if case.event.operation == "mach-register":
        return forbidden(case)
    if case.target.startswith("com.apple.trustd"):
        cause = f"The host is not blocked, and {offers.warning(case, types.TRUST_SERVICE)}"
        return offers.exclude(case, cause)
    return offers.by_hand(
        case, "If the command failed, allow the service", MachService(case.target)
    )


def forbidden(case: Case) -> Remedy:
    if case.target.startswith("/dev/fd/"):
        return Remedy("No setting helps: use a pipe or a file in $TMPDIR in place of `<(...)`.")
    cause = f"No setting but {case.key_of(Exclusion)} helps"
    if "MachPortRendezvous" in case.target:
        cause = "Start the browser with --single-process"
    return offers.exclude(case, cause)


def apple_events(case: Case) -> Remedy:
    return offers.exclude(case, offers.warning(case, types.APPLE_EVENTS))


def system_policy(case: Case) -> Remedy:
    return Remedy(
        "No setting helps: this is macOS's System Policy (privacy settings or SIP). Give your"
        " terminal access under Privacy & Security, or copy the files into the project.",
        topic="system-policy",
    )


def security_module(case: Case) -> Remedy:
    return Remedy(
        f"No {case.agent.words.title} setting helps: it was refused by {case.event.reason}."
        " That policy is the machine's, so its administrator can change it.",
        topic="security-module",
    )


def start_failure(case: Case) -> Remedy:
    if case.event.process == "sandbox-exec":
        return Remedy(
            f"{NO_START}: macOS refused its profile. `observer doctor` finds a faulty entry, and"
            " very long lists of paths can cause it too."
        )
    if not case.key_of(types.HOST_PROCESSES):
        return Remedy(f"{NO_START}. Have this host {NAMESPACES}.")
    if case.event.process == "apply-seccomp":
        return Remedy(
            f"{NO_START}: its socket filter needs a nested user namespace. On Ubuntu, let bwrap's"
            f" AppArmor profile allow that. {case.key_of(types.ALL_SOCKETS)} skips the filter, but"
            f" {types.ALL_SOCKETS.risk}."
        )
    return Remedy(
        f"{NO_START}. Have this host {NAMESPACES}. In a container that cannot mount /proc,"
        f" {case.key_of(types.HOST_PROCESSES)} lets it start, but {types.HOST_PROCESSES.risk}."
    )


def start_path(case: Case) -> Remedy:
    return Remedy(
        f"{NO_START}: it could not mount this path. Look for a link that leads nowhere, or a file"
        " where a directory should be, on the way to it. Mend that, or remove the entry for it."
    )


def nested_sandbox(case: Case) -> Remedy:
    flags = (tool.inside for tool in case.tools if tool.inside and "sandbox" in tool.inside)
    if flag := next(flags, None):
        return Remedy(f"A sandbox cannot start inside another. Pass {flag}; ours still holds.")
    cause = "A sandbox cannot start inside another. Turn off the tool's own (as --disable-sandbox)"
    return offers.exclude(case, cause)


def outside_only(case: Case) -> Remedy:
    finder = "`observer trace -- COMMAND`" if case.platform == "linux" else "The unified log"
    return Remedy(f"It passed outside the sandbox. {finder} shows what it needs; open no more.")


def unknown(case: Case) -> Remedy:
    return Remedy(
        "No setting is known for this. If the command worked, it is noise.", topic="unknown"
    )
