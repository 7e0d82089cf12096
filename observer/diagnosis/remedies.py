"""Say what to do about a denial."""

from collections.abc import Callable

from msgspec import structs

from collectors.causes import BY_PROXY, Cause
from observer.diagnosis import connections, hosts, reads, system, writes
from observer.diagnosis.case import Case, Remedy

REMEDIES: dict[Cause, Callable[[Case], Remedy]] = {
    **dict.fromkeys(BY_PROXY, hosts.refused),
    "read-only": writes.refused,
    "protected": writes.refused,
    "absent-grant": writes.refused,
    "git-config": writes.git_config,
    "placeholder": writes.placeholder,
    "hidden": reads.hidden,
    "hidden-credential": reads.login,
    "unset-variable": reads.variable,
    "no-route": connections.direct,
    "no-dns": connections.direct,
    "local-service": connections.local_service,
    "listening": connections.listening,
    "socket": connections.socket,
    "service": system.service,
    "apple-events": system.apple_events,
    "system-policy": system.system_policy,
    "forbidden": system.forbidden,
    "start-failure": system.start_failure,
    "start-path": system.start_path,
    "nested-sandbox": system.nested_sandbox,
    "outside-only": system.outside_only,
    "security-module": system.security_module,
    "other": system.unknown,
}


def remedy(case: Case) -> Remedy:
    event = case.event
    if case.noise and "/cwd-" in case.target:
        return Remedy("Harmless noise from the client's own bookkeeping; a newer client avoids it.")
    if case.noise:
        return Remedy("Harmless noise.", topic="noise")
    if event.attribution == "background" and event.cause != "start-failure":
        return Remedy("Not the agent's: nothing to do.", topic="background")
    found = reads.credential(case) if reads.is_credential(case) else REMEDIES[event.cause](case)
    # Remedies call the temporary directory by a variable that not every sandbox sets.
    return structs.replace(found, text=found.text.replace("$TMPDIR", case.agent.words.temporary))
