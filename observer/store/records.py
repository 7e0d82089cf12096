"""Read records back from a private copy of the store. Every query streams, or groups in SQL."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import chain, starmap
from typing import Any, NamedTuple

from collectors.records import LONGEST_SUM, UNRESOLVED_KEY, Command, Gap, Sighting, Span
from observer.store.background import Background, Sums, add_up
from observer.store.store import COMMAND, COMMAND_TIME, EVERY_SOURCE, SIGHTING, Store
from observer.window import DAY, FOREVER

RAN = ("sandboxed", "unsandboxed", "unknown")
# How far from a kernel row sandboxd's report of it, or the summary of its repeats, can be.
TWIN_SECONDS = 30
# A command is moved to the background after this long, so its records lie no further apart.
LONGEST_SILENCE = 600
# How long after a denial its retry can come.
LONGEST_RETRY = 1800
# A host that passed the lists can still be refused for its address, once the name has resolved.
RESOLVING = 30
# Every time zone is a whole number of quarter hours from UTC.
QUARTER = 900

INDEXES = """
    CREATE INDEX IF NOT EXISTS in_transcripts ON sightings (call) WHERE route = 'transcript';
    CREATE INDEX IF NOT EXISTS refusals ON sightings (target, time)
        WHERE verdict = 'denied' AND route IN ('transcript', 'proxy');
    CREATE INDEX IF NOT EXISTS unresolved ON sightings (key) WHERE cause = 'unresolved';
    CREATE INDEX IF NOT EXISTS reports ON sightings (id) WHERE route = 'sandboxd'
"""
# The columns after these serve a kernel row only before it is stored.
OF_KERNEL = SIGHTING.partition(", ppid")[0]
# A declaration is no verdict: it only says what a command was free to reach.
IN_TRANSCRIPT = "route = 'transcript' AND cause != 'announced'"
RESOLVED = f"""count - coalesce((SELECT max(u.count) FROM sightings u INDEXED BY unresolved
    WHERE u.cause = 'unresolved' AND u.key = s.key || '{UNRESOLVED_KEY}'), 0)"""
TWINS = "CREATE INDEX twins ON sightings (pid, target, operation, coalesce(time, 0))"
HAS_KERNEL_TWIN = f"""EXISTS (SELECT 1 FROM sightings k WHERE k.route = 'kernel'
    AND k.pid = s.pid AND k.target IS s.target AND k.operation = s.operation
    AND coalesce(k.time, 0) BETWEEN coalesce(s.time, 0) - {TWIN_SECONDS}
        AND coalesce(s.time, 0) + {TWIN_SECONDS})"""
REFUSED_AFTER_ALL = f"""EXISTS (SELECT 1 FROM sightings r INDEXED BY refusals
    WHERE r.verdict = 'denied' AND r.route IN ('transcript', 'proxy') AND r.route = 'proxy'
    AND r.target = s.target AND r.time BETWEEN s.time AND coalesce(s.last, s.time) + {RESOLVING}
    AND r.session IS s.session AND r.call IS s.call)"""
DURING = "k.start <= coalesce(c.end, c.start + 2) AND k.end >= c.start"
CAPTURED = f"""EXISTS (SELECT 1 FROM captures k WHERE anchor = c.call AND basis = 'verdicts'
        AND k.start BETWEEN c.start - 5 AND coalesce(c.end, c.start + 3600) + 5)
    OR EXISTS (SELECT 1 FROM captures k WHERE anchor = c.session AND basis = 'verdicts'
        AND {DURING})
    OR EXISTS (SELECT 1 FROM captures t CROSS JOIN captures k
        WHERE t.anchor = c.session AND t.basis = 'turn' AND c.start BETWEEN t.start AND t.end
        AND k.anchor = t.anchor AND k.basis = 'verdicts' AND k.start <= t.end
        AND k.end >= t.start)"""
STRICT = f"""EXISTS (SELECT 1 FROM captures k WHERE anchor = c.session AND basis = 'strict'
        AND {DURING})
    OR EXISTS (SELECT 1 FROM captures k WHERE anchor = '' AND basis = 'strict'
        AND c.start BETWEEN k.start AND k.end)"""
DECLARING = """EXISTS (SELECT 1 FROM captures k WHERE anchor = c.call AND basis = 'declarations'
    AND k.start = c.start)"""


class Work(NamedTuple):
    """Some commands that are alike in all that tells whether their hosts could be seen."""

    session: str | None
    project: str | None
    mode: str | None
    entrypoint: str | None
    sandboxed: bool
    captured: bool
    strict: bool
    declaring: bool
    time: float
    commands: int


def add_indexes(store: Store) -> None:
    """Those that `Records` needs, and that would only slow the user's store down."""
    store.db.executescript(INDEXES)
    if store.value("SELECT 1 FROM sightings WHERE route = 'sandboxd' LIMIT 1"):
        store.db.execute(TWINS)
    if store.value("SELECT 1 FROM commands WHERE end IS NULL LIMIT 1"):
        store.db.execute(f"CREATE INDEX sessions ON commands (session, {COMMAND_TIME})")


class Records:
    """Those of some sources. Any agent's commands can explain a sighting, but only theirs count."""

    def __init__(self, store: Store, sources: Sequence[str]) -> None:
        self._store, self._db, self._sources = store, store.db, sources
        self._agents: dict[int, str] = dict(self._db.execute("SELECT id, agent FROM origins"))
        numbers = [str(number) for number, agent in self._agents.items() if agent in sources]
        self._theirs = f"+origin IN ({','.join(numbers)})"

    def close(self) -> None:
        self._store.close()

    def of(self, sources: Sequence[str]) -> "Records":
        return Records(self._store, sources)

    def agent_of(self, session: str | None) -> str | None:
        return self._origins.get(session) if session else None

    @cached_property
    def _origins(self) -> dict[str, str]:
        rows = self._db.execute("SELECT DISTINCT session, origin FROM commands")
        return {session: self._agents[origin] for session, origin in rows}

    def kernel_rows(
        self, span: Span, through: int | None = None, background: Background | None = None
    ) -> Iterator[Sighting]:
        """Less sandboxd's reports of rows that the kernel logged too.

        Sums, which have no time, stand for what they can of the `background`.
        """
        sums = add_up(self._store, span, background) if background else Sums([])
        alone = f"route = 'sandboxd' AND NOT {HAS_KERNEL_TWIN}"
        stored = "1" if through is None else f"+id <= {through}"
        condition = f"{sums.others} AND (route IN ('kernel', 'syscall') OR {alone}) AND {stored}"
        return chain(sums.sightings, self._sightings(span, condition, OF_KERNEL, sums.values))

    def transcript_rows(self, span: Span) -> Iterator[Sighting]:
        return self._sightings(span, IN_TRANSCRIPT)

    def proxy_refusals(self, span: Span) -> Iterator[Sighting]:
        return self._sightings(span, "route = 'proxy' AND verdict = 'denied'")

    def connections(self, span: Span) -> Iterator[Sighting]:
        """The allowed verdicts whose names resolved."""
        columns = SIGHTING.replace(" count,", f" {RESOLVED},")
        found = self._sums(span, "cause != 'unresolved'", columns)
        return (sighting for sighting in found if sighting.count > 0)

    def unresolved(self, span: Span) -> Iterator[Sighting]:
        return self._sums(span, "cause = 'unresolved'", SIGHTING)

    def declarations(self, span: Span, captured: bool) -> Iterator[Sighting]:
        """The hosts that commands declared, of those whose verdicts were `captured` or not."""
        its_own = "c.call = s.call AND c.start = s.time"
        seen = f"EXISTS (SELECT 1 FROM commands c WHERE {its_own} AND ({CAPTURED}))"
        return self._sightings(span, f"cause = 'announced' AND {seen} = {int(captured)}")

    def _sums(self, span: Span, condition: str, columns: str) -> Iterator[Sighting]:
        """Allowed verdicts, with the sums that reach into the span."""
        allowed = f"route = 'proxy' AND verdict = 'allowed' AND NOT {REFUSED_AFTER_ALL}"
        reaching = f"coalesce(last, time, {span.start!r}) >= {span.start!r}"
        wider = Span(span.start - LONGEST_SUM, span.end)
        return self._sightings(wider, f"{condition} AND {allowed} AND {reaching}", columns)

    def _sightings(
        self, span: Span, condition: str, columns: str = SIGHTING, values: Sequence[object] = ()
    ) -> Iterator[Sighting]:
        """In order of time. One with no time comes first, as it lies outside no span."""

        def select(source: str, when: str, *bounds: float) -> Iterator[Sighting]:
            query = (
                f"SELECT {columns} FROM sightings s INDEXED BY sightings_by_time"
                f" WHERE source = ? AND {condition} AND time {when}"
            )
            return starmap(Sighting, self._db.execute(query, (source, *values, *bounds)))

        untimed = [select(source, "IS NULL") for source in self._sources]
        timed = [select(s, "BETWEEN ? AND ? ORDER BY time", *span) for s in self._sources]
        return chain(*untimed, heapq.merge(*timed, key=lambda sighting: sighting.time or 0))

    def denials_of(self, call: str) -> Iterator[Sighting]:
        """What the transcript says that a call was denied."""
        query = f"SELECT {SIGHTING} FROM sightings WHERE {IN_TRANSCRIPT} AND call = ?"
        return starmap(Sighting, self._db.execute(query, (call,)))

    def denials_before(self, retry: Command) -> list[Sighting]:
        """The last ones in the transcript of its session, the latest first."""
        query = f"""SELECT {SIGHTING} FROM sightings WHERE source IN ({_marks(self._sources)})
            AND time BETWEEN ? AND ? AND session = ? AND route = 'transcript' AND verdict = 'denied'
            ORDER BY time DESC LIMIT 500"""
        values = (*self._sources, retry.start - LONGEST_RETRY, retry.start + 0.001, retry.session)
        return list(starmap(Sighting, self._db.execute(query, values)))

    def transcript_refusal(self, target: str | None) -> Sighting | None:
        query = (
            f"SELECT {SIGHTING} FROM sightings INDEXED BY refusals WHERE target = ?"
            " AND verdict = 'denied' AND route IN ('transcript', 'proxy') AND route = 'transcript'"
        )
        return next(starmap(Sighting, self._db.execute(f"{query} LIMIT 1", (target,))), None)

    def refusal_after(self, host: str, session: str | None, time: float) -> Sighting | None:
        """The next one in a transcript that names the host without a port."""
        query = f"""SELECT {SIGHTING} FROM sightings INDEXED BY refusals WHERE target = ?
            AND verdict = 'denied' AND route IN ('transcript', 'proxy') AND route = 'transcript'
            AND session IS ? AND time BETWEEN ? AND ? ORDER BY time LIMIT 1"""
        rows = self._db.execute(query, (host, session, time - 0.001, time + TWIN_SECONDS))
        return next(starmap(Sighting, rows), None)

    def has_verdicts(self, session: str | None, time: float) -> bool:
        """Whether the session's were captured then. Two logs stamp one verdict a moment apart."""
        query = """SELECT 1 FROM captures WHERE anchor = ?1 AND basis = 'verdicts'
            AND start <= ?2 + 0.05 AND end >= ?2 - 0.05 LIMIT 1"""
        return bool(self._store.value(query, session, time))

    def arrivals(self, after: int, through: int) -> set[str]:
        """The keys that were stored in a range of ids. Another route's copy of a row is not new."""
        query = (
            "SELECT key FROM sightings WHERE id > ?1 AND id <= ?2"
            " EXCEPT SELECT key FROM sightings WHERE id <= ?1"
        )
        return {key for (key,) in self._db.execute(query, (after, through))}

    def gaps(self, source: str, span: Span) -> list[Gap]:
        rows = self._db.execute(
            "SELECT source, key, start, end, reason, everywhere FROM gaps WHERE source IN (?, ?)"
            " AND (start IS NULL OR (end >= ? AND start <= ?)) ORDER BY start",
            (source, EVERY_SOURCE, *span),
        )
        return list(starmap(Gap, rows))

    def commands(
        self, span: Span, sandboxing: Sequence[str] = RAN, words: Collection[str] = ("",)
    ) -> Iterator[Command]:
        """In order of time, those that have any of the words in them, or whose text is unknown."""
        having = " OR ".join(["text IS NULL", *["instr(text, ?)"] * len(words)])
        query = (
            f"SELECT {COMMAND} FROM commands WHERE {COMMAND_TIME} BETWEEN ? AND ?"
            f" AND sandboxing IN ({_marks(sandboxing)}) AND {self._theirs} AND ({having})"
            f" ORDER BY {COMMAND_TIME}"
        )
        return starmap(Command, self._db.execute(query, (*span, *sandboxing, *words)))

    def suspects(self, span: Span) -> Iterator[Command]:
        query = f"SELECT {COMMAND} FROM commands WHERE {COMMAND_TIME} BETWEEN ? AND ?"
        query += f" AND suspicion IS NOT NULL AND {self._theirs}"
        return starmap(Command, self._db.execute(query, span))

    def command(self, call: str, time: float | None) -> Command | None:
        """Call ids can repeat between captures, so the one that began last before the time wins."""
        query = f"SELECT {COMMAND} FROM commands WHERE call = ? AND start <= ? ORDER BY start DESC"
        rows = self._db.execute(f"{query} LIMIT 1", (call, (time or FOREVER) + 0.5))
        return next(starmap(Command, rows), None)

    def commands_beside_sightings(self, span: Span) -> Iterator[Command]:
        """In the order of their starts, those that may have run when a source saw something."""
        query = f"""SELECT {COMMAND} FROM commands WHERE start <= ? AND (end IS NULL OR end >= ?)
            AND {COMMAND_TIME} BETWEEN {span.start - DAY!r} AND {span.end + DAY!r}
            AND EXISTS (SELECT 1 FROM sightings WHERE source IN ({_marks(self._sources)})
                AND time BETWEEN start - 1 AND coalesce(end, start + {DAY}) + 1)
            ORDER BY start"""
        return starmap(Command, self._db.execute(query, (span.end, span.start, *self._sources)))

    def last_activity(self, command: Command) -> float:
        """When the command's session last ran one, within a day of its start."""
        query = (
            f"SELECT max({COMMAND_TIME}) FROM commands"
            f" WHERE session IS ? AND {COMMAND_TIME} BETWEEN ? AND ?"
        )
        latest = self._store.value(query, command.session, command.start, command.start + DAY)
        return float(latest or command.start)

    def latest_version(self) -> str | None:
        """That of the client which ran the latest command."""
        query = f"SELECT version FROM commands WHERE {self._theirs} ORDER BY {COMMAND_TIME} DESC"
        version: str | None = self._store.value(f"{query} LIMIT 1")
        return version

    def command_counts(self, span: Span) -> Iterator[tuple[str | None, str | None, str, int]]:
        """By session, project and sandboxing."""
        query = (
            "SELECT session, project, sandboxing, count(*) FROM commands"
            f" WHERE {COMMAND_TIME} BETWEEN ? AND ? AND {self._theirs} GROUP BY 1, 2, 3"
        )
        return self._db.execute(query, span)

    def work(self, span: Span) -> Iterator[Work]:
        """The commands that were, or may have been, sandboxed, by the quarter of an hour."""
        query = f"""SELECT session, project, mode, entrypoint, sandboxing = 'sandboxed',
                {CAPTURED}, {STRICT}, {DECLARING},
                CAST(start / {QUARTER} AS INTEGER) * {QUARTER}, count(*)
            FROM commands c
            WHERE {COMMAND_TIME} BETWEEN ? AND ? AND sandboxing IN ('sandboxed', 'unknown')
                AND {self._theirs}
            GROUP BY 1, 9, 2, 3, 4, 5, 6, 7, 8"""
        return starmap(Work, self._db.execute(query, span))

    def modes(self) -> Iterator[tuple[str | None, str, str | None]]:
        """Each permission mode that a session has had, with its entry point."""
        query = "SELECT DISTINCT session, mode, entrypoint FROM commands WHERE mode IS NOT NULL"
        return self._db.execute(f"{query} AND {self._theirs}")


def _marks(values: Collection[Any]) -> str:
    return ",".join("?" * len(values))
