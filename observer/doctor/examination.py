"""Run every rule, and sum up the posture."""

from typing import Any

from observer.agents.claude import commands, keys
from observer.agents.claude.lint.context import SEVERITIES, Context, Problem, Rule
from observer.agents.claude.lint.rules import RULES as RULES
from observer.agents.claude.lint.vetting import vetted
from observer.agents.claude.model import Entry, credential_name
from observer.agents.claude.positions import line_of
from observer.agents.claude.standing import HELPERS, assess, helper_path
from observer.doctor import observed as observed
from observer.doctor.merging import Finding, Instance, merge
from observer.ingest.snapshot import Snapshot
from observer.report.as_json import source_json

LIMITS = (
    "The sandbox holds Bash commands only: WebFetch, MCP servers and hooks are outside it.",
    "MDM and server policy, and --settings, cannot be seen from files.",
)


def sight(snapshot: Snapshot) -> list[dict[str, Any]]:
    """Whether each source can see."""
    return [source_json(source) for source in snapshot.statuses]


def findings(context: Context) -> list[Finding]:
    found = [
        _finding(rule, vetted(problem, context), context)
        for rule in RULES.values()
        for problem in rule.check(context)
    ]
    return sorted(
        merge(found),
        key=lambda f: (SEVERITIES.index(f.severity), f.file or "", f.line or 0),
    )


def _finding(rule: Rule, problem: Problem, context: Context) -> Finding:
    severity = problem.severity or rule.severity
    if rule.platform not in (None, context.platform):
        severity = "info"
    file = problem.at.file if problem.at else context.files[-1] if context.files else None
    line = None
    if file and file.raw:
        syntax = next((fault.line for fault in file.faults if fault.line), None)
        line = syntax or line_of(file.raw, problem.at.path if problem.at else ()) or 1
    key = problem.at.key or None if problem.at else None
    return Finding(
        rule.id,
        severity,
        str(file.path) if file else None,
        line,
        key,
        problem.message,
        problem.fix,
        problem.setting,
        (Instance(_entry_name(problem.at), line, problem.message, problem.fix),),
    )


def _entry_name(entry: Entry | None) -> str | None:
    """What to call the item of a list that a problem is about."""
    if not entry or not entry.path or not isinstance(entry.path[-1], int):
        return None
    match entry.written:
        case str(name) | {"name": str(name)} | {"path": str(name)}:
            return name
    return None


def posture(context: Context) -> dict[str, Any]:
    policy = context.actual
    standing = assess(policy)
    lists: dict[str, list[Entry]] = {
        "allowedDomains": policy.allowed_hosts,
        "deniedDomains": policy.denied_hosts,
        "excludedCommands": commands.exclusions(policy),
        **{
            key.rpartition(".")[2]: policy.entries(key)
            for key in (keys.ALLOW_WRITE, keys.DENY_WRITE, keys.DENY_READ, keys.ALLOW_READ)
        },
        "credentials": [entry.with_value(credential_name(entry)) for entry in policy.credentials],
    }
    return {
        "sandbox": standing.state,
        "why": standing.why,
        "stage": (2 if policy.strict else 1) if standing.state == "on" else None,
        "client": context.version,
        "files": [
            {"file": str(f.path), "scope": f.scope, "loaded": not (f.dropped or f.unreadable)}
            for f in policy.files
        ],
        "lists": {
            name: [
                {"entry": entry.value, "file": str(entry.file.path), "key": entry.key}
                for entry in entries
            ]
            for name, entries in lists.items()
        },
        "helpers": {
            name: helper_path(policy, name) for name in HELPERS if context.platform == "linux"
        },
        "sources": [],
        "unseen_history": context.snapshot.shortcomings if context.snapshot else [],
        "limits": LIMITS,
    }
