"""The report for programs. Keys may be added; none may change."""

from typing import Any

from collectors.records import Command
from observer.ingest.health import SourceStatus
from observer.report.build import Denial, Report
from observer.report.outside import Unsandboxed
from observer.window import iso

Json = dict[str, Any]


def as_json(report: Report) -> Json:
    status = report.status
    return {
        "status": status.name,
        "window": report.window.label,
        "count": status.count,
        "seen": report.seen,
        "complete": status.complete,
        "reason": status.reason,
        "process_filter": report.filters.process,
        "top": report.top,
        "commands": report.commands,
        "agents": report.agents,
        "machines": [machine.as_json() for machine in report.machines],
        "sources": [source_json(source) for source in report.sources],
        "denials": [_denial(denial) for denial in report.denials],
        "suspects": [_suspect(command) for command in report.suspects.latest],
        "unsandboxed": [_unsandboxed(item) for item in report.outside],
        "left_out": {name: report.left_out[name] for name in ("background", "noise")},
        "note": report.note,
    }


def source_json(source: SourceStatus) -> Json:
    gaps = [{"start": iso(g.start), "end": iso(g.end), "reason": g.reason} for g in source.gaps]
    return {
        "name": source.name,
        "state": source.state,
        "reason": source.reason,
        "remedy": source.remedy,
        "gaps": gaps,
    }


def _denial(denial: Denial) -> Json:
    group = denial.group
    return {
        "kind": group.sample.kind,
        "cause": group.sample.cause,
        "agent": denial.agent,
        "operation": group.operation,
        "target": group.target,
        "targets": group.targets,
        "process": group.process,
        "count": group.count,
        "evidence": group.sample.evidence,
        "attribution": group.sample.attribution,
        "reason": group.sample.reason,
        "first": iso(group.first),
        "last": iso(group.last),
        "sources": sorted(group.sources),
        "sessions": list(group.sessions),
        "projects": list(group.projects),
        "command": group.command,
        "remedy": str(denial.remedy),
        "fixable": denial.remedy.fix is not None,
        "alarm": denial.remedy.alarm,
    } | ({"machines": len(group.machines)} if group.machines else {})


def _suspect(command: Command) -> Json:
    return {
        "time": iso(command.end or command.start),
        "command": command.text,
        "why": command.suspicion,
        "session": command.session,
        "project": command.project,
    }


def _unsandboxed(item: Unsandboxed) -> Json:
    command, denial = item.command, item.denial
    after = denial and {"kind": denial.kind, "target": denial.target, "command": denial.command}
    return {
        "time": iso(command.start),
        "command": command.text,
        "why": command.why,
        "session": command.session,
        "project": command.project,
        "after_denial": after,
    }
