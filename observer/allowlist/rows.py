"""What is known of the hosts of a window, as plain data for any output."""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from observer.allowlist.team import Team
from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.window import iso

Row = dict[str, Any]
_iso = lru_cache(maxsize=1024)(iso)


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
        "machines": [m.as_json() for m in usage.machines] if isinstance(usage, Team) else [],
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
        "status": "unobservable" if is_unobservable(usages) else "ok",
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
        "machines": [row | {"agent": one["agent"]} for one in each for row in one["machines"]],
        "agents": each,
    }


def is_unobservable(usages: list[Usage]) -> bool:
    """An agent whose files were read, and whose verdicts were not captured, is only a doubt."""
    return any(usage.blind for usage in usages) or all(usage.unobservable for usage in usages)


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
    whole = uses[0] if len(uses) == 1 else _whole(uses)
    is_doubted = 0 < whole.reached == whole.doubted
    row = {
        "ports": _ports(uses),
        "reached": whole.reached,
        "approved": whole.approved,
        "denied": whole.denied,
        "declared": whole.declared,
        "unresolved": whole.unresolved,
        "first": whole.first,
        "last": whole.last,
        "sessions": sorted(whole.sessions) if whole.sessions else [],
        "projects": sorted(whole.projects) if whole.projects else [],
        "command": whole.command or None,
        "evidence": "recorded" if whole.recorded and not is_doubted else "inferred",
    }
    if whole.machines:
        row["machines"] = len(whole.machines)
    return row


def _ports(uses: list[Use]) -> list[int]:
    if len(uses) == 1 and uses[0].port is not None:
        return [uses[0].port]
    return sorted({use.port for use in uses if use.port is not None})


def _whole(uses: list[Use]) -> Use:
    """Its machines are those that reached the host, or where none did, tried to."""
    whole = Use("", None)
    for use in uses:
        whole.absorb(use)
    reaching = [use for use in uses if use.first_used] or uses
    whole.machines = list({machine for use in reaching for machine in use.machines})
    return whole


def with_iso_times(row: Row) -> Row:
    row["first"], row["last"] = _iso(row["first"]), _iso(row["last"])
    return row


def host_rows(usage: Usage) -> Iterator[Row]:
    """The most reached first. A team can have too many to hold at once."""
    by_host = defaultdict(list)
    ranks: dict[str, tuple[int, int]] = {}
    for use in usage.uses.values():
        by_host[use.host].append(use)
        reached, denied = ranks.get(use.host, (0, 0))
        ranks[use.host] = reached - use.reached, denied - use.denied
    agent = usage.policies.agent.name
    for host in sorted(sorted(ranks), key=ranks.__getitem__):
        yield {"host": host, "agent": agent, **evidence(by_host[host])}
