"""Keep one source current. Each has a thread, so that none holds up another."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import closing

import structlog

from collectors.claude.source import Claude, describe
from collectors.records import Batch, Ledger, Source, Span, Unobservable
from observer import errors, locations, look, window
from observer.config import Config
from observer.daemon.heartbeat import Health
from observer.store import database
from observer.store.schema import VERSION
from observer.store.store import Store

log = structlog.get_logger()
HEAD = 900
# Changes that no watch reported are found this late, or sooner when there is no watch.
SWEEP, UNWATCHED_SWEEP = 120, 5
# A burst is read in one pass.
BREATH = 0.05
BACKFILL_GROWTH = 8
MAX_BACKOFF = 60


class Backoff:
    def __init__(self, longest: float = MAX_BACKOFF) -> None:
        self._longest, self._delay = longest, 0.0
        self.due = 0.0

    def failed(self) -> float:
        self._delay = min(max(self._delay * 2, 1), self._longest)
        self.due = time.monotonic() + self._delay
        return self._delay

    def reset(self) -> None:
        self._delay = self.due = 0


class Changed:
    """The claude source, narrowed to the files that a watch named."""

    def __init__(self, source: Claude, paths: set[str]) -> None:
        self.name, self.limits, self.source, self.paths = source.name, source.limits, source, paths

    def present(self) -> bool:
        return True

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        files = []
        for path in sorted(self.paths):
            try:
                files.append(describe(path, os.stat(path)))
            except OSError:
                continue
        return self.source.read_files(files, ledger, [])


class Worker(threading.Thread):
    """`watched` says that changes are being reported, so that no news means no change."""

    def __init__(self, source: Source, config: Config, stop: threading.Event) -> None:
        super().__init__(name=source.name, daemon=True)
        self.source, self.config, self.stop = source, config, stop
        self.health = Health(source.name)
        self.watched = False
        self.deaf: str | None = None
        self.fatal: BaseException | None = None
        self._wake, self._guard = threading.Event(), threading.Lock()
        self._paths: set[str] = set()
        self._everything, self._reading = True, False
        self._swept, self._reach = 0.0, float(HEAD)
        self._head, self._backfill = Backoff(), Backoff(3600)

    def notify(self, path: str | None = None, retry: bool = False) -> None:
        """Something changed: one file, or we cannot say what. `retry` cuts a back-off short."""
        with self._guard:
            if retry:
                self._head.due = 0
            if path:
                self._paths.add(path)
            else:
                self._everything = True
            self._wake.set()

    def report(self) -> Health:
        if self.watched and not (self._reading or self._wake.is_set() or self.health.reason):
            self.health.through = self.health.through and time.time()
        return self.health

    def run(self) -> None:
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
                self.stop.wait(self._head.failed())

    def _serve(self, store: Store) -> None:
        while not self.stop.is_set():
            if store.version() != VERSION:
                raise database.NewerStore(locations.state_dir(), store.version())
            self._read_head(store)
            self.stop.wait(BREATH)
            if not self._read_back(store):
                self._wake.wait(min(max(self._next_sweep() - time.monotonic(), 0), UNWATCHED_SWEEP))

    def _next_sweep(self) -> float:
        if self.health.reason:
            return self._head.due
        return self._swept + (SWEEP if self.watched else UNWATCHED_SWEEP)

    def _read_head(self, store: Store) -> None:
        began, ticks = time.time(), time.monotonic()
        with self._guard:
            self._reading = True
            self._wake.clear()
            sweep = ticks >= self._next_sweep() or (self._everything and ticks >= self._head.due)
            paths, self._paths, self._everything = (
                self._paths,
                set(),
                self._everything and not sweep,
            )
        try:
            if sweep:
                # After sleep or a jump of the clock, this still starts where the last pass ended.
                start = min(began - HEAD, self.health.through or began)
                if isinstance(self.source, Claude):
                    start = min(start, self.health.since or start)
                self._swept = ticks
                self._finish(self._read(store, self.source, start), start, began)
            elif paths and isinstance(self.source, Claude):
                if blind := self._read(store, Changed(self.source, paths), began):
                    self._finish(blind, began, began)
                elif self.watched and not self.health.reason:
                    self.health.through = began
        finally:
            self._reading = False

    def _finish(self, blind: Unobservable | None, start: float, end: float) -> None:
        if self.deaf and not blind:
            blind = Unobservable(self.deaf, "check `log stream` by hand, then restart the daemon")
        self._note(blind)
        if blind:
            self._head.failed()
        else:
            self._head.reset()
            self.health.since, self.health.through = min(start, self.health.since or start), end

    def _note(self, blind: Unobservable | None) -> None:
        reason = blind.reason if blind else None
        if reason != self.health.reason:
            event = "source is unobservable" if blind else "source is observed again"
            (log.warning if blind else log.info)(event, source=self.name, reason=reason)
        self.health.reason, self.health.remedy = reason, blind.remedy if blind else None

    def _read_back(self, store: Store) -> bool:
        """Reach further into the past, a step at a time. Tells whether there was a step to take."""
        retention = self.config.retention_days * window.DAY
        if self._reach >= retention or time.monotonic() < self._backfill.due:
            return False
        # One unreadable transcript is no reason to leave the others for the client to delete.
        if self.health.reason and not isinstance(self.source, Claude):
            return False
        reach = min(self._reach * BACKFILL_GROWTH, retention)
        start = time.time() - reach
        if blind := self._read(store, self.source, start):
            log.warning("backfill failed", source=self.name, reason=blind.reason)
            self._backfill.failed()
        elif self.health.since:
            self.health.since = min(self.health.since, start)
            self._reach = reach
        return True

    def _read(self, store: Store, source: Source, start: float) -> Unobservable | None:
        def check(_: str, __: Batch) -> None:
            if self.stop.is_set():
                raise SystemExit

        request = look.Request(self.config, window.between(start, None), progress=check)
        return look.catch_up(store, request, [source])[source.name]
