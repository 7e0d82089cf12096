"""Why a proposal is not ready."""

from collections.abc import Iterator

from observer.allowlist.coverage import day_of
from observer.allowlist.team import Team
from observer.allowlist.thresholds import NEEDED_COVERAGE, NEEDED_DAYS, percent
from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.terminal import plural

Entries = dict[str, list[Use]]


def obstacles(usage: Usage, allowed: Entries, in_review: Entries) -> Iterator[str]:
    share, days, needed = usage.coverage.share or 0, usage.coverage.days, allowed
    yield from usage.shortcomings
    if share < NEEDED_COVERAGE:
        yield f"coverage is {percent(share)}, and {percent(NEEDED_COVERAGE)} is needed"
    if obstacle := usage.outside.obstacle(usage.coverage.total):
        yield obstacle
    if len(days) < NEEDED_DAYS:
        yield f"it has {plural(len(days), 'day')} of use, and {NEEDED_DAYS} are needed"
    if isinstance(usage, Team):
        # Or one bundle could make the team ready by disputing its new hosts.
        needed = allowed | {e: uses for e, uses in in_review.items() if usage.is_disputed(uses)}
        yield from usage.obstacles(needed)
    if not allowed:
        yield "no host was seen in use"
    elif len(days) > 1:
        last = max(days)
        if new := sorted(entry for entry, uses in needed.items() if _first_day(uses) >= last):
            yield f"the last day of use still brought new hosts: {', '.join(new[:5])}"


def _first_day(uses: list[Use]) -> str:
    used = [use for use in uses if use.first_used] or uses
    return day_of(min(use.first_used or use.first or 0 for use in used))
