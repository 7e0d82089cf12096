"""Run every rule, and sum up the posture."""

from pathlib import Path
from typing import Any

from msgspec import structs

from observer.agents import registry
from observer.agents.interface import Agent, Policies
from observer.agents.lint import SEVERITIES, Problem, Rule, Subject
from observer.agents.settings import Entry, Scope, SettingsFile
from observer.allowlist.usage import measure
from observer.doctor import observed
from observer.doctor.merging import Finding, Instance, merge
from observer.ingest.snapshot import Snapshot


def rules(agent: Agent) -> dict[str, Rule]:
    return registry.linter(agent.name).rules | observed.RULES


def read(agent: Agent, path: Path | None, scope: Scope | None) -> list[SettingsFile]:
    """One file, or else all that hold here."""
    if not path:
        return agent.files.discover(Path.cwd())
    file = agent.files.load(path.absolute(), scope or agent.files.scope_of(path))
    if not file.exists:
        file.unreadable = "No such file or directory"
    return [file]


def examine(
    agent: Agent, subject: Subject, scope: Scope | None, snapshot: Snapshot | None
) -> tuple[dict[str, Any], list[Finding]]:
    """The posture, and the findings about one scope or all."""
    if snapshot:
        version = subject.version or snapshot.records.latest_version()
        subject = structs.replace(subject, version=version, in_use=True)
    problems = list(registry.linter(agent.name).problems(subject))
    if snapshot:
        problems += observed.RULES.problems(_history(agent, subject, snapshot))
    found = merge((_finding(agent, subject, *pair) for pair in problems), agent.text.united)
    found.sort(key=lambda f: (SEVERITIES.index(f.severity), f.file or "", f.line or 0))
    wanted = {str(file.path) for file in subject.files if file.scope == scope}
    return _posture(agent, subject, snapshot), [f for f in found if not scope or f.file in wanted]


def _history(agent: Agent, subject: Subject, snapshot: Snapshot) -> observed.History:
    actual = agent.policy(subject.files, subject.project, subject.platform)
    mended = agent.policy(subject.mended, subject.project, subject.platform)
    usage = measure(snapshot, Policies(agent))
    return observed.History(actual, mended, subject.project, snapshot, usage)


def _finding(agent: Agent, subject: Subject, rule: Rule, problem: Problem) -> Finding:
    severity = problem.severity or rule.severity
    if rule.platform not in (None, subject.platform):
        severity = "info"
    at, line = problem.at, None
    if not at and subject.files:
        at = Entry(None, subject.files[-1], ())
    if at and at.file.raw:
        syntax = next((fault.line for fault in at.file.faults if fault.line), None)
        line = syntax or agent.text.line_of(at.file.raw, at.path) or 1
    return Finding(
        rule.id,
        severity,
        str(at.file.path) if at else None,
        line,
        at.key if at and at.key else None,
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
    return entry.value if isinstance(entry.value, str) and entry.value else None


def _posture(agent: Agent, subject: Subject, snapshot: Snapshot | None) -> dict[str, Any]:
    policy = agent.policy(subject.files, subject.project, subject.platform)
    standing, linter = policy.standing(), registry.linter(agent.name)
    is_proxied = standing.state == "on" and policy.has_proxy and not policy.offline
    stage = 2 if policy.strict else 1
    return {
        "agent": agent.name,
        "sandbox": standing.state,
        "why": standing.why,
        "stage": stage if is_proxied else None,
        "network": linter.network(subject) if standing.state == "on" else None,
        "client": subject.version,
        "files": [
            {"file": str(f.path), "scope": f.scope, "loaded": not (f.dropped or f.unreadable)}
            for f in policy.files
        ],
        "lists": {
            name: [{"entry": e.value, "file": str(e.file.path), "key": e.key} for e in entries]
            for name, entries in linter.lists(subject).items()
        },
        "helpers": linter.helpers(subject),
        "sources": [],
        "unchecked_agents": [],
        "unseen_history": snapshot.shortcomings if snapshot else [],
        "limits": linter.limits,
    }
