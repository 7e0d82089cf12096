"""What is known of the hosts of a window, as plain data for any output."""

from collections import defaultdict
from typing import Any

from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.window import iso

Row = dict[str, Any]


def summary(usage: Usage) -> Row:
    """The keys that hosts, propose and replay share."""
    return {
        "status": "unobservable" if usage.unobservable else "ok",
        "reason": usage.unobservable or "; ".join(usage.shortcomings) or None,
        "agent": usage.policies.agent.name,
        "window": usage.window.label,
        "coverage": usage.coverage.share,
        "sees_listed_hosts": usage.coverage.sees_listed_hosts,
        "coverage_by": ways(usage),
        "outside": {
            "commands": usage.outside.total,
            "excluded": usage.outside.excluded,
            "programs": usage.outside.commonest,
        },
    }


def together(usages: list[Usage]) -> Row:
    """The summary of several agents' work, with that of each."""
    each = [summary(usage) for usage in usages]
    if len(each) == 1:
        return each[0] | {"agents": each}
    total = sum(usage.coverage.total for usage in usages)
    unseen = sum(usage.coverage.commands["unseen"] for usage in usages)
    outside = [row["outside"] for row in each]
    return {
        "status": "unobservable" if all(usage.unobservable for usage in usages) else "ok",
        "reason": "; ".join(doubts(usages)) or None,
        "agent": None,
        "window": usages[0].window.label,
        "coverage": 1 - unseen / total if total else None,
        "sees_listed_hosts": all(row["sees_listed_hosts"] for row in each),
        "coverage_by": [way for row in each for way in row["coverage_by"]],
        "outside": {
            "commands": sum(part["commands"] for part in outside),
            "excluded": sum(part["excluded"] for part in outside),
            "programs": [program for part in outside for program in part["programs"]],
        },
        "agents": each,
    }


def doubts(usages: list[Usage]) -> list[str]:
    found = []
    for usage in usages:
        whose = f"{usage.policies.agent.words.title}: " if len(usages) > 1 else ""
        reasons = [usage.unobservable] if usage.unobservable else usage.shortcomings
        found += [whose + reason for reason in reasons]
    return found


def ways(usage: Usage) -> list[Row]:
    """Coverage by entry point and mode, the most unseen commands first."""
    coverage, modes = usage.coverage, usage.policies.agent.modes
    rows = []
    for way, commands in coverage.by_way.most_common():
        unseen = coverage.unseen[way]
        row: Row = {"entrypoint": way.entrypoint, "mode": way.mode, "commands": commands}
        cure = modes.cure(way.entrypoint) if unseen else None
        rows.append(row | {"unseen": unseen, "coverage": 1 - unseen / commands, "cure": cure})
    return sorted(rows, key=lambda row: -row["unseen"])


def evidence(uses: list[Use]) -> Row:
    return {
        "ports": sorted({use.port for use in uses if use.port is not None}),
        "reached": sum(use.reached for use in uses),
        "approved": sum(use.approved for use in uses),
        "denied": sum(use.denied for use in uses),
        "declared": sum(use.declared for use in uses),
        "unresolved": sum(use.unresolved for use in uses),
        "first": min((use.first for use in uses if use.first), default=None),
        "last": max((use.last for use in uses if use.last), default=None),
        "sessions": sorted(set().union(*(use.sessions for use in uses))),
        "projects": sorted(set().union(*(use.projects for use in uses))),
        "command": next((use.command for use in uses if use.command), None),
        "evidence": "recorded" if any(use.recorded for use in uses) else "inferred",
    }


def with_iso_times(row: Row) -> Row:
    return row | {"first": iso(row["first"]), "last": iso(row["last"])}


def host_rows(usage: Usage) -> list[Row]:
    by_host = defaultdict(list)
    for use in usage.uses.values():
        by_host[use.host].append(use)
    agent = usage.policies.agent.name
    rows = [{"host": host, "agent": agent} | evidence(uses) for host, uses in by_host.items()]
    return sorted(rows, key=lambda row: (-row["reached"], -row["denied"], row["host"]))
