"""Files that stop Codex, and projects that override the user."""

from collections.abc import Iterator

from observer.agents.codex.lint.context import allow_rules, rule
from observer.agents.codex.policy import Policy
from observer.agents.lint import Problem
from observer.agents.settings import Entry


@rule("stops-codex", "error")
def stops_codex(policy: Policy) -> Iterator[Problem]:
    """Bad syntax, a wrong type, an unknown profile, or a domain or path that Codex rejects."""
    for file in policy.files:
        for fault in file.faults:
            message = f"Codex does not start: {fault.message}."
            yield Problem(Entry(None, file, fault.path), message, "Mend it, or remove it.")
    # A faulty file may have what the others refer to.
    if not any(file.faults for file in policy.files):
        for entry, why in policy.stoppers():
            yield Problem(entry, f"Codex does not start: {why}.", "Mend it, or remove it.")


@rule("not-read", "warning")
def not_read(policy: Policy) -> Iterator[Problem]:
    """A file cannot be read, or a rule in it is computed, so what it allows is not known."""
    for file in policy.files:
        at = Entry(None, file, ())
        if file.unreadable:
            yield Problem(at, f"It cannot be read: {file.unreadable}.", "Make it readable.")
        for fault in file.tolerated[:1]:
            message = f"Line {fault.line}: {fault.message}."
            yield Problem(at, message, "`codex execpolicy check` tries a command against it.")


@rule("project-overrides", "warning")
def project_overrides(policy: Policy) -> Iterator[Problem]:
    """A trusted project's own files open more than yours do: hosts, paths, the proxy or all."""
    users = Policy((f for f in policy.files if f.scope != "project"), policy.project)
    for entry, what in _loosenings(policy, users):
        if entry and entry.file.scope == "project":
            yield Problem(
                entry,
                f"This project {what}, over your own settings. Whoever can commit to it decides.",
                'Remove it there, or set the project\'s trust_level to "untrusted".',
            )


def _loosenings(policy: Policy, users: Policy) -> Iterator[tuple[Entry | None, str]]:
    if users.full_access:
        return
    if policy.full_access:
        yield policy.selection, "turns the sandbox off"
        return
    if policy.lineage != users.lineage and not policy.read_only:
        yield policy.selection, "selects other permissions"
    if not policy.offline:
        yield from _network_loosenings(policy, users)
    for access in policy.accesses:
        for writing, verb in ((True, "write"), (False, "read")):
            before, after = (p.judge_path(access.path, writing).verdict for p in (users, policy))
            if (before, after) == ("deny", "allow"):
                yield access.entry, f"lets commands {verb} {access.path}"
                break
    for entry in allow_rules(policy):
        yield entry, f"lets `{entry.value}` run outside the sandbox"


def _network_loosenings(policy: Policy, users: Policy) -> Iterator[tuple[Entry | None, str]]:
    if users.offline:
        yield policy.network_switch, "opens the network"
    if users.has_proxy and not policy.has_proxy:
        yield policy.proxy_switch, "turns the proxy off"
    for entry in (*policy.catch_alls, *policy.allowed_hosts):
        host = entry.value.replace("*", "any")
        before, after = (p.judge_host(host, None).verdict for p in (users, policy))
        if before != "allow" and after == "allow":
            yield entry, f"allows {entry.value}"
