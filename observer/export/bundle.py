"""Put a bundle together: its header, its gaps, and the lines of each day with work."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import structs

from collectors.paths import is_under
from collectors.records import Span
from collectors.spans import up_to
from observer.agents import registry
from observer.agents.settings import this_platform
from observer.bundles import identity
from observer.bundles.lines import EVERY_SOURCE, VERSION, Counts, Day, Gap, Header, Line, Tally
from observer.events import reading
from observer.export.days import Counting
from observer.ingest import health
from observer.ingest.request import ANYWHERE
from observer.ingest.snapshot import Snapshot
from observer.window import DAY, Window


def from_midnight(window: Window) -> Window:
    """What has to be read for a window: its first day's counts are placed by what came before."""
    return structs.replace(window, start=window.start - window.start % DAY)


def lines(snapshot: Snapshot, window: Window, with_commands: bool) -> Iterator[Line]:
    """The snapshot is of the window `from_midnight`."""
    now, span = datetime.now(UTC), window.elapsed
    read = [s for s in snapshot.statuses if s.state != "absent"]
    profiles = {
        status.name: identity.profile_id(status.source.origin.profile)
        for status in read
        if status.source and status.is_agent
    }
    states: dict[str, str] = {status.name: status.state for status in read}
    machine = identity.machine_id()
    start, end = _time(_known_since(snapshot, span.start)), _time(span.end)
    platform = None if snapshot.request.files else this_platform()
    yield Header(VERSION, machine, now, start, end, states, profiles, platform, _part(snapshot))
    yield from _gaps(snapshot, span)
    counting, last = Counting(machine, profiles, with_commands), int(span.end // DAY)
    # The last day also has the events with no time, and those of a clock that runs ahead.
    for number in (*_busy_days(snapshot, range(int(span.start // DAY), last)), last):
        stop = window.span.end if number == last else (number + 1) * DAY
        yield from _day(
            snapshot, counting, Span(max(number * DAY, span.start), stop), number == last
        )


def _part(snapshot: Snapshot) -> str | None:
    """What an export of only some work has read says nothing for the rest."""
    request = snapshot.request
    if request.scope == ANYWHERE and not request.files:
        return None
    return identity.profile_id(ascii((request.scope, [*request.files])))


def _known_since(snapshot: Snapshot, start: float) -> float:
    """With nothing before the window, the bundle has all of its first day, and can mend a gap."""
    midnight = snapshot.span.start
    is_quiet = not (snapshot.shortcomings or _is_busy(_during(snapshot, midnight, start)))
    return midnight if is_quiet else start


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


def _gaps(snapshot: Snapshot, span: Span) -> Iterator[Gap]:
    """A reason names files, so only its cause goes along."""
    whole = _time(span.start), _time(span.end)
    if snapshot.fault:
        yield Gap(EVERY_SOURCE, "unreadable", *whole)
    for status, gap in health.unseen(snapshot.statuses):
        name = status.name if status.source else EVERY_SOURCE
        if gap is None:
            yield Gap(name, status.blind.cause if status.blind else "unreadable", *whole)
        elif gap.start is None or gap.end is None:
            yield Gap(name, "lost", *whole)
        elif gap.end >= span.start:
            start = min(max(gap.start, span.start), span.end)
            yield Gap(name, "lost", _time(start), _time(min(gap.end, span.end)))


def _during(snapshot: Snapshot, start: float, end: float) -> Snapshot:
    return structs.replace(snapshot, span=up_to(start, end))


def _is_busy(snapshot: Snapshot) -> bool:
    return any(snapshot.commands()) or any(event.time for event in reading.all_events(snapshot))


def _busy_days(snapshot: Snapshot, days: range) -> Iterator[int]:
    """Halving skips years of nothing in a few steps."""
    if not (days and _is_busy(_during(snapshot, days.start * DAY, days.stop * DAY))):
        return
    if len(days) == 1:
        yield days.start
    else:
        yield from _busy_days(snapshot, days[: len(days) // 2])
        yield from _busy_days(snapshot, days[len(days) // 2 :])


def _day(snapshot: Snapshot, counting: Counting, span: Span, is_last: bool) -> Iterator[Day]:
    day, midnight = _time(span.start).date(), span.start - span.start % DAY
    found = counting.lines(_during(snapshot, *span), day, is_last)
    if found and span.start > midnight:
        before = counting.lines(_during(snapshot, midnight, span.start), day, False)
        for whose in found.keys() & before.keys():
            _place(found[whose], before[whose])
    for line in found.values():
        if line.agent and line.profile and _is_from_elsewhere(snapshot, line.agent):
            line.profile = _first_session(_during(snapshot, midnight, span.end).of(line.agent))
        yield line


def _is_from_elsewhere(snapshot: Snapshot, agent: str) -> bool:
    own = os.path.realpath(registry.get(agent).source().origin.profile)
    return any(not is_under(os.path.realpath(name), own) for name in snapshot.request.files)


def _first_session(snapshot: Snapshot) -> str:
    """It stands for a saved log's profile: two logs add up, and one that has grown counts once."""
    starts = ((work.time, work.session or "") for work in snapshot.records.work(snapshot.span))
    return identity.profile_id(f"session {min(starts, default=(0, ''))[1]}")


def _place(line: Day, before: Day) -> None:
    """Nothing is told of the time before the window but where the line's own counts stood."""
    line.earlier = Tally(
        _shared(before.commands, line.commands),
        {way: _shared(before.coverage.get(way, {}), n) for way, n in line.coverage.items()},
        {outcome: _shared(before.hosts.get(outcome, {}), n) for outcome, n in line.hosts.items()},
        _shared(before.outside, line.outside),
    )
    earlier = {denial.key: denial.count for denial in before.denials or ()}
    for denial in line.denials or ():
        denial.earlier = earlier.get(denial.key, 0)


def _shared(before: Counts, now: Counts) -> Counts:
    return {name: count for name, count in before.items() if name in now}
