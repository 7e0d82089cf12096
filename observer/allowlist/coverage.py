"""How much of the sandboxed work showed its hosts."""

from collections import Counter
from collections.abc import Iterator

from msgspec import Struct, field

from collectors.records import Span
from observer.store import postures
from observer.store.queries import COMMAND_TIME, Scope
from observer.store.store import Store
from observer.window import local

# In these modes an unlisted host is refused, and an approval leaves a row in the transcript.
RECORDING = """(mode = 'dontAsk' OR (
    mode IN ('default', 'manual', 'acceptEdits', 'plan') AND entrypoint IN ('cli', 'sdk-cli')))"""
# A subagent's rows have no mode, and it runs in that of its session.
MODE = f"""CASE WHEN c.mode IS NULL THEN c.session IN (
        SELECT session FROM commands WHERE mode IS NOT NULL
        GROUP BY session HAVING min(coalesce({RECORDING}, 0)))
    ELSE {RECORDING} END"""
DURING = "k.start <= coalesce(c.end, c.start + 2) AND k.end >= c.start"
CAPTURED = f"""EXISTS (SELECT 1 FROM captures k WHERE anchor = c.call AND basis = 'verdicts'
        AND k.start BETWEEN c.start - 5 AND coalesce(c.end, c.start + 3600) + 5)
    OR EXISTS (SELECT 1 FROM captures k WHERE anchor = c.session AND basis = 'verdicts'
        AND {DURING})"""
STRICT = (
    f"EXISTS (SELECT 1 FROM captures k WHERE anchor = c.session AND basis = 'strict' AND {DURING})"
)
# Every time zone is a whole number of quarter hours from UTC.
QUARTER = 900


class Coverage(Struct):
    """`commands` counts sandboxed commands by how their hosts could be seen, if at all."""

    commands: Counter[str] = field(default_factory=Counter)
    days: set[str] = set()
    projects: set[str] = set()
    by_mode_headless: Counter[str] = field(default_factory=Counter)

    @property
    def total(self) -> int:
        return sum(self.commands.values())

    @property
    def share(self) -> float | None:
        return 1 - self.commands["unseen"] / self.total if self.total else None

    @property
    def sees_listed_hosts(self) -> bool:
        """Only captured verdicts show a host that a rule allowed."""
        return 0 < self.commands["verdicts"] == self.total

    def distrust(self, session: str) -> None:
        """The session turns out to have approvals that its transcript does not record."""
        count = self.by_mode_headless.pop(session, 0)
        self.commands["mode"] -= count
        self.commands["unseen"] += count


def day_of(time: float) -> str:
    return local(time, "%Y-%m-%d")


def measure(store: Store, span: Span, scope: Scope) -> Coverage:
    coverage, unknown = Coverage(), 0
    for basis, sandboxed, headless, session, project, quarter, count in _rows(store, span):
        if not scope.includes(session, project):
            continue
        # Captured verdicts prove the sandbox even for a client that does not record it.
        if not sandboxed and basis != "verdicts":
            unknown += count
            continue
        coverage.commands[basis] += count
        coverage.days.add(day_of(quarter * QUARTER))
        coverage.projects.update([project] if project else [])
        if basis == "mode" and headless:
            coverage.by_mode_headless[session] += count
    if coverage.total:
        coverage.commands["unseen"] += unknown
    return coverage


def _rows(store: Store, span: Span) -> Iterator[tuple[str, bool, bool, str, str, int, int]]:
    strict = " OR ".join(
        [
            STRICT,
            *(f"c.start BETWEEN {a!r} AND {b!r}" for a, b in postures.strict_spans(store)[-200:]),
        ]
    )
    return store.db.execute(
        f"""SELECT CASE WHEN {CAPTURED} THEN 'verdicts' WHEN {strict} THEN 'strict'
                WHEN {MODE} THEN 'mode' ELSE 'unseen' END,
            sandboxing = 'sandboxed', entrypoint != 'cli' AND mode IS NOT 'dontAsk',
            session, project, CAST(start / {QUARTER} AS INTEGER), count(*)
        FROM commands c
        WHERE {COMMAND_TIME} BETWEEN ? AND ? AND sandboxing IN ('sandboxed', 'unknown')
        GROUP BY 4, 6, 1, 2, 3, 5""",
        span,
    )
