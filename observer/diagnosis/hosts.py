"""Remedies for a host that the proxy refused."""

from collectors.endpoints import split_endpoint
from observer.diagnosis import offers, reads
from observer.diagnosis.case import Case, Fix, Remedy, here
from observer.grants import domains, hosts, types
from observer.grants.types import Host

SSH = 22
ASK_WHY = "Look at why the command wanted it; if the work needs it, do that step yourself."
OWN_SERVERS = (
    "Start the server in the same command, and let commands use local addresses, though allowed"
    " names can then lead to private ones"
)


def refused(case: Case) -> Remedy:
    host, port = split_endpoint(case.target)
    if not host:
        return Remedy(f"The host is not on record. {case.agent.words.how_to_capture}")
    is_denied = case.event.cause == "deny-listed"
    if case.agent.proxies_loopback and hosts.is_loopback(host) and not is_denied:
        return offers.by_hand(case, OWN_SERVERS, types.LOCAL_PORTS)
    if closed := _closed_for_good(case, host, port):
        return closed
    if hosts.is_telemetry(host):
        return Remedy("Telemetry: tools work without it, so leave it blocked.", topic="telemetry")
    if hosts.is_loopback(host):
        return Remedy(
            "No allowlist entry helps for loopback: start the server in the same command.",
            topic="loopback",
        )
    if port == SSH and _ssh_cannot_work(case, host):
        return reads.with_own_login(case, "No allowlist entry helps: ssh's own files are hidden")
    ruling = case.policy.judge_host(host, port)
    if ruling.verdict == "allow" and ruling.entry:
        return offers.done(f"{ruling.entry.file.name} now allows it")
    if case.event.cause == "not-managed" or case.policy.managed_only:
        key = case.key_of(Host)
        text = f"Only managed settings can add a host to {key}: ask your administrator."
        return Remedy(text, topic="managed")
    entry_text = domains.entry_for(host, port)
    fix = Fix(Host(entry_text), target=entry_text)
    return offers.by_fix(case, "If you trust this host, allow it", fix)


def _ssh_cannot_work(case: Case, host: str) -> bool:
    """A name with no dot is an alias, which only ssh's config could have resolved."""
    needed = ["known_hosts"] if "." in host else ["known_hosts", "config"]
    rulings = (case.policy.judge_path(here(f"~/.ssh/{name}"), False) for name in needed)
    return any(ruling.verdict == "deny" for ruling in rulings)


def _closed_for_good(case: Case, host: str, port: int | None) -> Remedy | None:
    if case.event.cause == "deny-listed" or case.policy.denied_hosts.match(host, port):
        why = "this host is on the deny list"
    elif case.event.cause == "refused-address":
        why = f"the proxy refused its address ({case.event.reason})"
    elif never := hosts.never_allow(host):
        why = f"this is {never}"
        if hosts.never_resolves(host):
            return Remedy(f"The sandbox did its job: {why}. Give the command a real address.")
    else:
        return None
    return Remedy(f"The sandbox did its job: {why}. {ASK_WHY}", alarm=True, topic="closed-host")
