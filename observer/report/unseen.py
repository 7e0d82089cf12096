"""Word what could not be seen."""

from collections import defaultdict

from msgspec import Struct

from collectors.records import Gap
from observer.ingest import health
from observer.ingest.health import SourceStatus
from observer.report.build import Report
from observer.report.labels import period
from observer.terminal import plural
from observer.window import local


class Unseen(Struct, frozen=True):
    """Of the `reasons`, the first few are enough to understand it."""

    title: str
    reasons: list[str]
    remedy: str | None = None


def of_report(report: Report) -> list[Unseen]:
    """All but the suspects, and the blind sources that cost nothing."""
    blind: dict[str, list[SourceStatus]] = defaultdict(list)
    for source in report.sources:
        if source.state == "unobservable" and not stand_in(source, report):
            blind[source.name].append(source)
    found = [_blindness(name, sources) for name, sources in blind.items()]
    found += [
        _gaps(source) for source in report.sources if source.gaps and source.state != "absent"
    ]
    told = {*health.shortcomings(report.sources), *report.suspects.shortcomings}
    others = [reason for reason in report.shortcomings if reason not in told]
    if not report.shortcomings and report.status.name != "skipped" and report.status.reason:
        others = [report.status.reason]
    if others:
        found.insert(0, Unseen("Cause" if report.status.count is None else "Incomplete", others))
    return found


def _blindness(name: str, sources: list[SourceStatus]) -> Unseen:
    """Saved files that could not be read all have one name."""
    remedies = "; or ".join(dict.fromkeys(filter(None, (source.remedy for source in sources))))
    title = f"{name} is" if len(sources) == 1 else f"{plural(len(sources), name)} are"
    reasons = [source.reason or "" for source in sources]
    return Unseen(f"{title} UNOBSERVABLE", reasons, f"To fix it, {remedies}")


def _gaps(source: SourceStatus) -> Unseen:
    title = f"{source.name} has {plural(len(source.gaps), 'gap')}"
    return Unseen(title, [*map(of_gap, source.gaps)])


def stand_in(source: SourceStatus, report: Report) -> str | None:
    """The source that has the same records as a blind one, and could see."""
    twin = source.source.twin if source.source and source.state == "unobservable" else None
    seeing = [other.name for other in report.sources if other.state == "observed"]
    return twin if twin in seeing else None


def of_gap(gap: Gap) -> str:
    if not gap.end:
        return gap.reason
    when = period(gap.start, gap.end) if gap.start else f"until {local(gap.end, '%F %H:%M')}"
    return f"{gap.reason} ({when})"
