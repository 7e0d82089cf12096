"""Choose the sources to read, and say what state each is in."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from collectors.audit.auditlog import AuditLog, configured_log
from collectors.audit.journal import Journal
from collectors.audit.machine import KERNEL_LOST
from collectors.claude.source import Claude
from collectors.records import Gap, Source, Span, Unobservable
from collectors.seatbelt.source import UnifiedLog
from observer import locations
from observer.config import Config
from observer.store.store import subtract

# These carry the same records, so one that can be read is enough.
TWINS = {"journald": "auditd", "auditd": "journald"}
LIMITS = {kind.name: kind.limits for kind in (Claude, UnifiedLog, Journal, AuditLog)}


class SourceStatus(Struct):
    name: str
    state: Literal["observed", "unobservable", "absent"]
    reason: str | None = None
    remedy: str | None = None
    gaps: list[Gap] = []


def audit_log(config: Config) -> Path:
    return Path(config.audit_log).expanduser() if config.audit_log else configured_log()


def available(config: Config) -> dict[str, Source]:
    log = audit_log(config)
    journal = Path(config.journal_dir).expanduser() if config.journal_dir else None
    sources: list[Source] = [
        Claude(locations.claude_dir(), locations.spool_dir()),
        UnifiedLog(config.log_command, config.tool_timeout),
        Journal(journal, log, config.tool_timeout),
        AuditLog(log),
    ]
    return {source.name: source for source in sources}


def select(config: Config, names: Sequence[str]) -> tuple[list[Source], list[SourceStatus]]:
    """The sources to read, and the status of those that this machine does not have."""
    sources = available(config)
    if chosen := names or config.sources:
        return [sources[name] for name in dict.fromkeys(chosen)], []
    present = [source for source in sources.values() if source.present()]
    return present, [
        SourceStatus(name, "absent") for name in sources if sources[name] not in present
    ]


def status_of(name: str, blind: Unobservable | None, others: Sequence[str]) -> SourceStatus:
    if blind is None:
        return SourceStatus(name, "observed")
    return SourceStatus(name, "unobservable", blind.reason, blind.remedy + _way_out(name, others))


def _way_out(name: str, chosen: Sequence[str]) -> str:
    """Twins give the same advice, since one that can be read already makes up for the other."""
    twin = TWINS.get(name)
    kept = [other for other in chosen if other not in (name, twin)] or ["claude"]
    if name in kept:
        return ""
    what = "or leave it out"
    if twin in chosen:
        what = "or, if you can read neither journald nor auditd (one is enough), leave both out"
    listed = ", ".join(f'"{other}"' for other in kept)
    place = locations.abbreviate(locations.config_file())
    return f"; {what} for good with sources = [{listed}] in {place}"


def shortcomings(statuses: Sequence[SourceStatus]) -> list[str]:
    """Why the sources together did not see everything. Empty means that they did."""
    seeing = {status.name: status for status in statuses if status.state == "observed"}
    found = []
    for status in statuses:
        twin = seeing.get(TWINS.get(status.name, ""))
        if status.state == "unobservable" and not twin:
            found.append(f"{status.name}: {status.reason}")
        elif status.state != "absent":
            gaps = [gap for gap in status.gaps if not (twin and _makes_up(twin, gap))]
            found += [f"{status.name} has a gap: {gap.reason}" for gap in gaps]
    return list(dict.fromkeys(found))


def _makes_up(twin: SourceStatus, gap: Gap) -> bool:
    """Whether the twin has the records of a gap. What the kernel lost reached neither."""
    if gap.start is None or gap.end is None or gap.reason == KERNEL_LOST:
        return False
    whole = Span(gap.start, gap.end + 0.001)
    spans = [Span(g.start, g.end + 0.001) for g in twin.gaps if g.start is not None and g.end]
    return subtract(whole, sorted(spans)) == [whole]
