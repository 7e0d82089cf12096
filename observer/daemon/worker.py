"""Keep one source current. Each has a thread, so that none holds up another."""

import threading
import time
from contextlib import closing

import structlog

from collectors.records import Batch, Span, Unobservable
from collectors.source import Source
from observer import errors, locations, window
from observer.config import Config
from observer.ingest import sources
from observer.ingest.heartbeat import Health
from observer.ingest.pipeline import Ingest
from observer.sinks.backoff import Backoff
from observer.store import database
from observer.store.schema import VERSION
from observer.store.store import Store

log = structlog.get_logger()
# Every sweep reads at least this many seconds back. Older rows are left to the backfill.
RECENT = 900
# Changes that no watch reported are found this late, or sooner when there is no watch.
SWEEP, UNWATCHED_SWEEP = 120, 5
# A burst is read in one pass.
BURST_PAUSE = 0.05
BACKFILL_GROWTH = 8
SILENCE_REMEDY = "check the log by hand; the daemon tries again, and any new row clears this"


class Worker(threading.Thread):
    """`watched` says that changes are being reported, so that no news means no change.

    `unproven_since` is when a canary was caused that no row has followed. `caught_up` is set once
    the backfill has gone as far as it can.
    """

    def __init__(self, source: Source, config: Config, stop: threading.Event) -> None:
        super().__init__(name=source.name, daemon=True)
        self.source, self.config, self.stop = source, config, stop
        self.health = Health(source.name, source.origin.profile)
        self.watched = False
        self.unproven_since: float | None = None
        self.newest_row = 0.0
        self.caught_up = threading.Event()
        self.fatal: BaseException | None = None
        self._wake, self._guard = threading.Event(), threading.Lock()
        self._paths: set[str] = set()
        self._everything, self._reading = True, False
        self._swept, self._reach = 0.0, float(RECENT)
        self._recent, self._backfill = Backoff(), Backoff(3600)

    def notify(self, path: str | None = None, retry: bool = False) -> None:
        """Something changed: one file, or we cannot say what. `retry` cuts a back-off short."""
        with self._guard:
            if retry:
                self._recent.due = 0
            if path:
                self._paths.add(path)
            else:
                self._everything = True
            self._wake.set()

    @property
    def unproven(self) -> bool:
        return self.newest_row < (self.unproven_since or 0)

    def note_rows(self, _: str, batch: Batch) -> None:
        was_unproven = self.unproven
        self.newest_row = max([self.newest_row, *(s.time or 0 for s in batch.sightings)])
        if was_unproven and not self.unproven:
            self.notify(retry=True)

    def is_wanted(self) -> bool:
        """An agent that the machine lacks is not blind. It is read from when it appears."""
        if self.source.role != "agent" or self.health.since:
            return True
        return self.name in sources.agents_in_use(self.config)

    def report(self) -> Health:
        idle = not (self._reading or self._wake.is_set())
        if self.watched and idle and self.health.through and not self.health.blind:
            self.health.through = time.time()
        return self.health

    def run(self) -> None:
        while not (self.is_wanted() or self.stop.is_set()):
            self.caught_up.set()
            self._wake.wait(UNWATCHED_SWEEP)
            self._wake.clear()
        while not self.stop.is_set():
            try:
                with closing(database.open_writable(locations.state_dir())) as store:
                    self._serve(store)
            except Exception as error:
                if database.is_corrupt(error) or isinstance(error, database.NewerStore):
                    self.fatal = error
                    return
                # Cursors have not moved, so what was missed is read when this has passed.
                self._note(Unobservable(errors.describe(error), "see the daemon's log"))
                self._everything = True
                self.stop.wait(self._recent.failed())

    def _serve(self, store: Store) -> None:
        while not self.stop.is_set():
            if store.version() != VERSION:
                raise database.NewerStore(locations.state_dir(), store.version())
            self._read_recent(store)
            self.stop.wait(BURST_PAUSE)
            if not self._backfill_step(store):
                self.caught_up.set()
                self._wake.wait(min(max(self._next_sweep() - time.monotonic(), 0), UNWATCHED_SWEEP))

    def _next_sweep(self) -> float:
        if self.health.blind:
            return self._recent.due
        return self._swept + (SWEEP if self.watched else UNWATCHED_SWEEP)

    def _read_recent(self, store: Store) -> None:
        began, ticks = time.time(), time.monotonic()
        with self._guard:
            self._reading = True
            self._wake.clear()
            sweep = ticks >= self._next_sweep() or (self._everything and ticks >= self._recent.due)
            paths, self._paths = self._paths, set()
            if sweep:
                self._everything = False
        try:
            if sweep:
                # After sleep or a jump of the clock, this still starts where the last pass ended.
                start = min(began - RECENT, self.health.through or began)
                if self.source.role == "agent":
                    start = min(start, self.health.since or start)
                self._swept = ticks
                self._finish(self._read(store, start), start, began)
            elif paths:
                if blind := self._read_changed(store, paths):
                    self._finish(blind, began, began)
                elif self.watched and not self.health.blind:
                    self.health.through = began
        finally:
            self._reading = False

    def _finish(self, blind: Unobservable | None, start: float, end: float) -> None:
        if self.unproven and not blind:
            blind = Unobservable(f"the canary was {self.health.canary}", SILENCE_REMEDY)
        self._note(blind)
        if blind:
            self._recent.failed()
        else:
            self._recent.reset()
            self.health.since, self.health.through = min(start, self.health.since or start), end

    def _note(self, blind: Unobservable | None) -> None:
        reason = blind.reason if blind else None
        if reason != (self.health.blind and self.health.blind.reason):
            event = "source is unobservable" if blind else "source is observed again"
            (log.warning if blind else log.info)(event, source=self.name, reason=reason)
        self.health.blind = blind

    def _backfill_step(self, store: Store) -> bool:
        """Reach further into the past, a step at a time. Tells whether there was a step to take."""
        retention = self.config.retention_days * window.DAY
        if self._reach >= retention or time.monotonic() < self._backfill.due:
            return False
        # One unreadable transcript is no reason to leave the others for the client to delete.
        if self.health.blind and self.source.role != "agent":
            return False
        reach = min(self._reach * BACKFILL_GROWTH, retention)
        start = time.time() - reach
        past = Span(start, time.time() - RECENT)
        ledger = store.ledger(self.name, self.source.origin)
        unread = ledger.uncovered(past)
        if blind := self._read(store, start):
            # A slow source that got further goes on at once.
            if ledger.uncovered(past) == unread:
                log.warning("backfill failed", source=self.name, reason=blind.reason)
                self._backfill.failed()
        elif self.health.since:
            self.health.since = min(self.health.since, start)
            self._reach = reach
        return True

    def _read(self, store: Store, start: float) -> Unobservable | None:
        ingest = Ingest(store, self.config, self._progress)
        return ingest.catch_up(Span(start, time.time()), [self.source])[self.name]

    def _read_changed(self, store: Store, paths: set[str]) -> Unobservable | None:
        ingest = Ingest(store, self.config, self._progress)
        with ingest.writing():
            changed = self.source.read_changed(paths, ingest.ledger(self.source))
            return ingest.absorb(self.source, changed)

    def _progress(self, name: str, batch: Batch) -> None:
        self.note_rows(name, batch)
        if self.stop.is_set():
            # Ends this thread between two batches, past every handler of errors.
            raise SystemExit


def reports(workers: list[Worker]) -> list[Health]:
    return [worker.report() for worker in workers if worker.is_wanted()]
