"""Lay out the two charts of the HTML report. Positions are percentages, so they fit any width."""

from collections import Counter
from datetime import date, timedelta

from msgspec import Struct

from collectors.records import Span
from observer.allowlist.coverage import day_of
from observer.allowlist.proposal import Proposal
from observer.report.build import Report
from observer.report.labels import utc
from observer.terminal import plural
from observer.window import DAY, local

BARS = 60
STEPS = (60, 120, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 12 * 3600, DAY, 2 * DAY, 7 * DAY)
MIN_DAYS, MAX_DAYS = 7, 120


class Mark(Struct, frozen=True):
    x: float
    width: float
    height: float
    label: str
    count: int = 0


class Lane(Struct, frozen=True):
    source: str
    gaps: list[Mark]


class Chart(Struct, frozen=True):
    bars: list[Mark]
    peak: int
    unit: str
    ticks: list[str]
    lanes: list[Lane] = []


def _axis(report: Report) -> Span:
    if report.window.start:
        start, end = report.window.elapsed
        return Span(start, max([end, *(minute * 60 for minute in report.minutes)]))
    times = [minute * 60.0 + edge for minute in report.minutes for edge in (0, 60)]
    times += [
        t for source in report.sources for gap in source.gaps for t in (gap.start, gap.end) if t
    ]
    return Span(min(times), max(*times, min(times) + 60))


def denials(report: Report, has_days: bool) -> Chart | None:
    """Denials over time, with each source's gaps. With none, a chart would seem to say zero."""
    if not report.minutes:
        return None
    axis = _axis(report)
    length = axis.end - axis.start
    steps = (step for step in STEPS if step >= DAY or not has_days)
    step = next((step for step in steps if length / step <= BARS), length / BARS)
    if has_days or not report.window.start:
        axis = Span(axis.start // step * step, -(-axis.end // step) * step)
        length = axis.end - axis.start

    def mark(start: float, end: float, height: float, label: str, count: int = 0) -> Mark:
        left, right = (min(max((t - axis.start) / length, 0), 1) * 100 for t in (start, end))
        width = max(right - left, 0.4)
        return Mark(min(left, 100 - width), width, height, label, count)

    def when(time: float) -> str:
        return utc(time) if has_days else local(time, "%b %d %H:%M" if step < DAY else "%F %H:%M")

    counts: Counter[float] = Counter()
    for minute, count in report.minutes.items():
        counts[minute * 60 // step * step] += count
    peak = max(counts.values(), default=0)
    bars = [
        mark(
            start,
            start + step,
            max(count / peak * 100, 2),
            f"{plural(count, 'denial')} from {when(start)}",
            count,
        )
        for start, count in sorted(counts.items())
    ]
    fault = report.status.reason if report.status.name == "unobservable" else None
    lanes = [
        Lane(
            source.name,
            [mark(*axis, 100, f"unobservable: {why}") for why in [source.reason or fault] if why]
            + [
                mark(gap.start or axis.start, gap.end or axis.end, 100, gap.reason)
                for gap in source.gaps
            ],
        )
        for source in report.sources
        if source.state != "absent"
    ]
    times = (axis.start, axis.start + length / 2, axis.end - DAY if has_days else axis.end)
    ticks = [*dict.fromkeys(map(when, times))]
    return Chart(bars, peak, _length(step), ticks, lanes)


def _length(seconds: float) -> str:
    size, unit = next(
        pair for pair in ((DAY, "day"), (3600, "hour"), (60, "minute")) if seconds >= pair[0]
    )
    return plural(round(seconds / size), unit).removeprefix("1 ")


def new_hosts(proposal: Proposal) -> Chart | None:
    """How many allowed hosts each day of use was the first to need."""
    used = proposal.usage.coverage.days
    if not used:
        return None
    firsts = (
        min((use.first_used for use in item.uses if use.first_used), default=None)
        for item in proposal.of("allow")
    )
    counts = Counter(day_of(first) for first in firsts if first)
    first, last = (date.fromisoformat(edge(used | counts.keys())) for edge in (min, max))
    days = [
        str(last - timedelta(back))
        for back in range(min(max((last - first).days, MIN_DAYS - 1), MAX_DAYS), -1, -1)
    ]
    peak, width = max(counts.values(), default=0), 100 / len(days)
    bars = [
        Mark(
            index * width,
            width,
            counts[day] / (peak or 1) * 100,
            f"{plural(counts[day], 'new host')} on {day}",
            counts[day],
        )
        for index, day in enumerate(days)
        if day in used or counts[day]
    ]
    return Chart(bars, peak, "day", list(dict.fromkeys([days[0], days[-1]])))
