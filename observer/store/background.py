"""Sum up the kernel's rows that nothing could tie to an agent. On a Mac, those are nearly all."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

from collectors.records import Sighting, Span
from observer.store.store import Store
from observer.window import DAY

# Only the busiest programs' rows are summed, since each name is a parameter of a query.
MAX_NAMES = 500
# A row with none of these can be attributed only by its program, or as the twin of a denial.
BARE = """route = 'kernel' AND verdict = 'denied' AND coalesce(proof, 'foreign') = 'foreign'
    AND coalesce(session, call, directory) IS NULL"""


class Background(NamedTuple):
    """Which rows may be summed: those of some sources, less tools' and those that have a word."""

    sources: list[str]
    is_tool: Callable[[str | None], bool]
    word_in_target: str


class Sums(NamedTuple):
    """One sighting for each program, and the condition, with its values, of all other rows."""

    sightings: list[Sighting]
    others: str = "1"
    values: tuple[object, ...] = ()


def add_up(store: Store, span: Span, background: Background) -> Sums:
    """Of the first source that has rows. One machine seldom has another."""
    having_rows = "SELECT 1 FROM sightings WHERE source = ? LIMIT 1"
    source = next((name for name in background.sources if store.value(having_rows, name)), None)
    if source is None:
        return Sums([])
    summable = f"""+source = ? AND +time BETWEEN ? AND ? AND {BARE}
        AND NOT instr(coalesce(target, ''), ?)
        AND CAST(time / 60 AS INTEGER) NOT IN ({",".join(map(str, _minutes_of_denials(store)))})"""
    values = (source, *span, background.word_in_target)
    # A row can inherit the tag of another from the same program.
    query = f"""SELECT process, sum(count) FROM sightings WHERE {summable} GROUP BY 1
        HAVING process IS NOT NULL AND process NOT IN
            (SELECT process FROM sightings WHERE proof = 'tag' AND process IS NOT NULL)
        ORDER BY 2 DESC"""
    totals = (row for row in store.db.execute(query, values) if not background.is_tool(row[0]))
    counts = dict(islice(totals, MAX_NAMES))
    sums = [
        Sighting(source, f"sum:{name}", None, "kernel", "other", "other", None, None, name, count=n)
        for name, n in counts.items()
    ]
    others = f"(process IN ({','.join('?' * len(counts))}) AND {summable}) IS NOT 1"
    return Sums(sums, others, (*counts, *values))


def _minutes_of_denials(store: Store) -> set[int]:
    """Those in which a command may have run that has a denial in its transcript."""
    query = f"""SELECT start - 1, min(coalesce(end, start + {DAY}), start + {DAY}) + 1 FROM commands
        WHERE call IN (SELECT call FROM sightings WHERE route = 'transcript')"""
    spans = store.db.execute(query)
    return {
        minute for start, end in spans for minute in range(int(start // 60), int(end // 60) + 1)
    }
