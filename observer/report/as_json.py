"""The report for programs. Keys may be added; none may change."""

from typing import Any

from observer.report.build import Finding, Report
from observer.report.outside import Outing
from observer.sources import SourceStatus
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
        "sources": [source_json(source) for source in report.sources],
        "denials": [_finding(finding) for finding in report.findings],
        "unsandboxed": [_outing(outing) for outing in report.outside],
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


def _finding(finding: Finding) -> Json:
    group = finding.group
    return {
        "kind": group.sample.kind,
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
        "command": group.command,
        "remedy": str(finding.remedy),
        "alarm": finding.remedy.alarm,
    }


def _outing(outing: Outing) -> Json:
    command, denial = outing.command, outing.denial
    after = denial and {"kind": denial.kind, "target": denial.target, "command": denial.command}
    return {
        "time": iso(command.start),
        "command": command.text,
        "why": command.why,
        "session": command.session,
        "project": command.project,
        "after_denial": after,
    }
