"""Files that stop Codex, and projects that override the user."""

from collections.abc import Iterator

from observer.agents.codex.lint.context import rule
from observer.agents.codex.loosening import loosenings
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
    own = [file for file in policy.files if file.scope == "project"]
    users = Policy((file for file in policy.files if file not in own), policy.project)
    found = list(loosenings(users, policy)) if own else []
    if policy.allows_retries and not users.allows_retries:
        found.append((policy.setting("approval_policy"), "lets commands ask to leave the sandbox"))
    for entry, what in found:
        # It can also switch on, or extend, what stands in the user's own file.
        at = entry if entry and entry.file in own else Entry(None, own[0], ())
        yield Problem(
            at,
            f"This project {what}, over your own settings. Whoever can commit to it decides.",
            'Remove it there, or set the project\'s trust_level to "untrusted".',
        )
