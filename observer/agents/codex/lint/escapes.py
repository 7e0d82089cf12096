"""Ways out of the sandbox."""

from collections.abc import Iterator

from observer.agents.codex import keys, text
from observer.agents.codex.agent import AGENT
from observer.agents.codex.lint.context import rule
from observer.agents.codex.policy import Policy
from observer.agents.lint import Problem
from observer.grants.safety import danger
from observer.grants.types import ALL_SOCKETS, Exclusion, WritePath


@rule("full-access", "error")
def full_access(policy: Policy) -> Iterator[Problem]:
    """Commands run with no sandbox and no proxy."""
    if policy.full_access:
        message = "Commands run with no sandbox, and no domain list counts."
        setting = text.fragment([keys.DEFAULT], keys.WORKSPACE)
        yield Problem(policy.selection, message, "In its place, write:", setting)


@rule("rule-leaves-sandbox", "warning")
def rule_leaves_sandbox(policy: Policy) -> Iterator[Problem]:
    """An allow `prefix_rule` runs its commands with no sandbox, unless a path is denied."""
    if policy.hides_files or policy.full_access:
        return
    for entry in policy.allow_rules:
        found = danger(Exclusion(entry.value), [])
        harm = found.why if found else "a program of that name matches in any directory"
        yield Problem(
            entry,
            f"`{entry.value}` runs outside the sandbox, unasked: {harm}.",
            'Remove the rule, or give it decision="prompt".',
            severity="error" if found else None,
        )


@rule("risky-grant", "warning")
def risky_grant(policy: Policy) -> Iterator[Problem]:
    """Commands may write a credential, Codex's own files or what later runs, or use any socket."""
    for access in policy.accesses:
        is_in_project = policy.project and access.path == str(policy.project)
        if access.entry and access.level == "write" and not is_in_project:
            found = danger(WritePath(access.path), [AGENT.profile()])
            if found and found.kind not in ("unclear", "cache"):
                message = f"Writing in {access.path} is not safe: {found.why}."
                yield Problem(access.entry, message, "Remove it, or name something narrower.")
    if entry := policy.switched_on(keys.ALL_SOCKETS):
        yield Problem(entry, f"This is not safe: {ALL_SOCKETS.risk}.", "Remove it.")
