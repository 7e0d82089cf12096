"""Keep the endpoint up to date with the store.

Events are merged when they are read, and sums grow, so a stream of arrivals would go wrong. This
maps a period again whenever its rows change: a quarter of an hour for events, a day for summaries.
"""

import threading
import time
from bisect import bisect
from collections.abc import Callable, Sequence
from contextlib import closing
from datetime import UTC, datetime

import msgspec
import structlog

from collectors.records import Origin, Span, Unobservable
from collectors.spans import up_to
from observer import errors, locations
from observer.bundles.lines import EVERY_SOURCE, Gap
from observer.config import Config
from observer.export import bundle
from observer.ingest import sources
from observer.ingest.access import Access
from observer.ingest.health import statuses
from observer.ingest.heartbeat import Health
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot, copy_of
from observer.otlp import records
from observer.otlp.records import digest
from observer.sinks.delivery import Bookmark, has_happened
from observer.sinks.otlp.courier import Courier, Stopped
from observer.sinks.otlp.sent import Sent
from observer.sinks.otlp.state import NAME, State
from observer.store import activity, database
from observer.store.records import QUARTER
from observer.store.store import Store
from observer.terminal import printable
from observer.window import DAY, FOREVER, Window, between

log = structlog.get_logger()
POLL = 0.5
# Every poll looks this far back. Older rows that come late are found by a sweep, this often.
RECENT = 3600
# A quarter is mapped again this long after its end, since later rows can merge with its own.
AGES = (60, 900)
# A period that changes after this long is sent whole, since its records are forgotten.
MEMORY = 7 * DAY
# The sink rests this many times as long as it has computed, and longer before the next day's sums.
REST, DAY_REST = 5, 50
# Today's record is large, so each sending adds a second to the pause before the next.
LONGEST_DAY_PAUSE = 300
# A command can try any number of hosts, and a day's sums take memory for each.
MAX_HOSTS = 5000
NOT_READ = Unobservable("it has not been read that far back", "wait for the daemon")


def run(
    config: Config,
    health: Callable[[], list[Health]],
    stop: threading.Event,
    awaited: Sequence[threading.Event],
) -> None:
    with closing(database.open_writable(locations.state_dir())) as store:
        sink, pause, seen = Otlp(config, store, stop), 0.0, None
        while has_happened(awaited, stop) and not stop.wait(pause):
            # The heartbeat changes the revision every few seconds, so time alone gets its turn.
            began, revision = time.thread_time(), activity.revision(store)
            if revision != seen or sink.is_day_due():
                seen = revision
                sink.catch_up(health())
            pause = max(POLL, REST * (time.thread_time() - began))


def forget(store: Store) -> None:
    if (bookmark := Bookmark(store, NAME)).place:
        activity.forget_periods(store, NAME, FOREVER, FOREVER)
        bookmark.forget()


class Otlp:
    def __init__(self, config: Config, store: Store, stop: threading.Event) -> None:
        self._config, self._store = config, store
        self._bookmark, self._ledger = Bookmark(store, NAME), store.ledger(NAME, Origin())
        self._place, self._saved = self._bookmark.begin(), self._bookmark.state()
        self._state = msgspec.json.decode(self._saved or b"{}", type=State)
        self._courier = Courier(config, store, self._state, self._save, stop)
        self._health: list[Health] = []
        self._marks: dict[int, str] = {}
        self._sweep_due = self._day_due = self._day_pause = 0.0
        self._is_day_behind = False

    def is_day_due(self) -> bool:
        return self._is_day_behind and time.monotonic() >= self._day_due

    def catch_up(self, health: list[Health]) -> None:
        self._health = health
        try:
            if all(source.since or source.blind for source in health):
                self._pass()
        except Stopped:
            return
        except Exception as error:
            self._state.trouble = printable(errors.describe(error))
            self._save()
            raise

    def _pass(self) -> None:
        state, now = self._state, time.time()
        oldest = max(self._place.since, now - self._config.retention_days * DAY)
        last = max(min(state.through or 0, now), oldest)
        start = max(last - RECENT, oldest)
        if self._note_blindness(last, oldest) or time.monotonic() >= self._sweep_due:
            self._sweep_due, start = time.monotonic() + RECENT, oldest
            activity.forget_periods(self._store, NAME, oldest - DAY, now - MEMORY)
        stamps, pruned = self._ledger.stamps(), activity.pruned_until(self._store)
        for day in range(int(start // DAY) * DAY, int(now) + 1, DAY):
            for quarter in self._mark_quarters(max(start, day), day + DAY):
                self._update_events(quarter, stamps, pruned)
            self._update_day(day, stamps, pruned)
        self._tell_of_loss(stamps)
        state.trouble = None
        # An idle daemon is not to write at every poll.
        if msgspec.json.encode(state) != self._saved or abs(now - (state.through or 0)) > 60:
            state.through = now
            self._save()

    def _save(self) -> None:
        encoded = msgspec.json.encode(self._state)
        self._bookmark.save(self._place, encoded)
        self._saved = encoded

    def _note_blindness(self, last: float, oldest: float) -> bool:
        """A source is blind from the last good pass until it is read back to there."""
        before, self._state.blind = self._state.blind, {}
        for source in self._health:
            since = before.get(source.name, last)
            if source.blind or (source.since or FOREVER) > max(since, oldest):
                self._state.blind[source.name] = since
        return before != self._state.blind

    def _mark_quarters(self, start: float, end: int) -> range:
        quarters = range(int(start // QUARTER) * QUARTER, end, QUARTER)
        found = activity.fingerprints(self._store, Span(quarters.start, end))
        for quarter in quarters:
            self._marks.pop(quarter, None)
        self._marks |= found
        return quarters

    def _update_events(self, quarter: int, stamps: dict[str, str], pruned: float) -> None:
        name, age = f"{quarter} events", bisect(AGES, time.time() - quarter - QUARTER)
        stamp = digest(self._marks.get(quarter), age)
        if stamps.get(name) == stamp or not (name in stamps or quarter in self._marks):
            return
        window = self._window(quarter, QUARTER)
        with self._snapshot(window, {}) as snapshot:
            found = records.events(snapshot, self._config.otlp_commands)
            sent = Sent(self._ledger, name, whole=window.start > pruned)
            sent.update(found, stamp, self._courier, is_over=age == len(AGES))

    def _update_day(self, day: int, stamps: dict[str, str], pruned: float) -> None:
        name, window, is_over = f"{day} day", self._window(day, DAY), day + DAY < time.time()
        blindness = {
            source.name: source.blind or NOT_READ
            for source in self._health
            if self._state.blind.get(source.name, FOREVER) < day + DAY
        }
        stamp = digest(
            [self._marks.get(quarter) for quarter in range(day, day + DAY, QUARTER)],
            [(source.name, source.name in blindness) for source in self._health],
            activity.gap_keys(self._store, window.span),
        )
        # What pruning has taken from the store is not to be taken from the endpoint's sums.
        if is_over and stamps.get(name) and window.start <= pruned:
            return
        self._is_day_behind = stamps.get(name) != stamp
        if not (self._is_day_behind if is_over else self.is_day_due()):
            return
        began = time.thread_time()
        if activity.count_hosts(self._store, bundle.from_midnight(window).span) > MAX_HOSTS:
            log.warning("a day has too many hosts to sum up, so it is sent as a gap")
            self._send_gap(name, stamp, window.elapsed)
        else:
            with self._snapshot(bundle.from_midnight(window), blindness) as snapshot:
                found = records.summaries(snapshot, window, self._config.otlp_commands)
                Sent(self._ledger, name, whole=True).update(found, stamp, self._courier)
        self._is_day_behind = False
        self._day_pause = 0 if is_over else min(self._day_pause + 1, LONGEST_DAY_PAUSE)
        rest = 0 if is_over else DAY_REST * (time.thread_time() - began)
        self._day_due = time.monotonic() + max(self._day_pause, rest)

    def _tell_of_loss(self, stamps: dict[str, str]) -> None:
        lost, name = self._state.lost, f"{int(FOREVER)} loss"
        if lost and stamps.get(name) != digest(lost):
            self._send_gap(name, digest(lost), Span(*lost))

    def _send_gap(self, name: str, stamp: str, span: Span) -> None:
        start, end = (datetime.fromtimestamp(moment, UTC) for moment in span)
        found = [records.gap(Gap(EVERY_SOURCE, "lost", start, end))]
        Sent(self._ledger, name, whole=False).update(found, stamp, self._courier)

    def _window(self, start: int, length: int) -> Window:
        return between(*up_to(max(start, self._place.since), start + length))

    def _snapshot(self, window: Window, blindness: dict[str, Unobservable]) -> Snapshot:
        known = sources.available(self._config)
        chosen = [known[source.name] for source in self._health]
        found = statuses(chosen, {source.name: blindness.get(source.name) for source in chosen})
        return copy_of(Access(self._store, found), Request(self._config, window))
