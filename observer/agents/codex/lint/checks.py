"""Codex's lint rules, put together."""

from importlib import import_module

from observer.agents.codex.keys import HIDING
from observer.agents.codex.lint.context import RULES
from observer.agents.codex.policy import Policy
from observer.agents.lint import Linter, Subject
from observer.agents.settings import Entry

# Importing one of these modules registers its rules.
TOPICS = ("escapes", "files", "network")
LIMITS = (
    "The sandbox holds commands only: web search, MCP servers and hooks are outside it.",
    "MDM and cloud policy, -c, -s and --profile cannot be seen from files.",
    "Only the sandbox's keys are checked: `codex --strict-config` checks the rest.",
    "Codex's network proxy is experimental.",
)


def _policy(subject: Subject) -> Policy:
    return Policy(subject.files, subject.project, subject.platform)


def _lists(subject: Subject) -> dict[str, list[Entry]]:
    policy = _policy(subject)

    def paths(*levels: str) -> list[Entry]:
        found = (access for access in policy.accesses if access.level in levels)
        return [access.entry.with_value(access.path) for access in found if access.entry]

    return {
        "allowed domains": [*policy.catch_alls, *policy.allowed_hosts],
        "denied domains": policy.denied_hosts,
        "allow rules": policy.allow_rules,
        "writable paths": paths("write"),
        "denied paths": paths(*HIDING),
    }


def _network(subject: Subject) -> str:
    policy = _policy(subject)
    if policy.offline:
        return "no network"
    if not policy.has_proxy:
        return "the network is open, with no proxy"
    return "stage 2: strict allowlist" if policy.strict else "stage 1: every public host is allowed"


for topic in TOPICS:
    import_module(f"{__package__}.{topic}")
LINTER = Linter(
    RULES,
    lambda subject: RULES.problems(_policy(subject)),
    hooks=lambda subject: [],
    rehearse=lambda subject: iter(()),
    lists=_lists,
    helpers=lambda subject: {},
    limits=LIMITS,
    network=_network,
)
