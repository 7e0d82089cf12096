"""Get one batch to the endpoint, however long that takes, or count it as dropped."""

import random
import threading
import time
from collections.abc import Callable

import structlog

from observer import config as configuration
from observer.config import Config
from observer.errors import Refusal
from observer.ingest.guard import Guard
from observer.otlp import extra
from observer.otlp.records import Record
from observer.sinks.backoff import Backoff
from observer.sinks.otlp import endpoint
from observer.sinks.otlp.endpoint import LONGEST_WAIT, Answer
from observer.sinks.otlp.state import State
from observer.store.store import Store
from observer.terminal import printable
from observer.window import DAY

log = structlog.get_logger()
KEYS = [key for key in Config.__struct_fields__ if key.startswith("otlp_")]
# A check of the settings holds for this many seconds, so that a backlog does not pay for each.
CHECK_LASTS = 1


class Stopped(Exception):
    """The daemon is stopping, and the batch has not gone out."""


class Courier:
    """`save` stores the state."""

    def __init__(
        self,
        config: Config,
        store: Store,
        state: State,
        save: Callable[[], None],
        stop: threading.Event,
    ) -> None:
        self._config, self._store, self._state = config, store, state
        self._save, self._stop = save, stop
        self._wire, self._backoff = extra.wire(), Backoff()
        self._checked_until = self._saved_at = 0.0

    def next_revision(self) -> float:
        """It grows even when the clock is set back."""
        self._state.revision = max(time.time(), self._state.revision + 0.002)
        return self._state.revision

    def deliver(self, batch: list[Record], revision: float) -> None:
        answer = self._until_answered(self._wire.as_protobuf(batch, revision))
        if answer.outcome == "too-large" and len(batch) > 1:
            self.deliver(batch[: len(batch) // 2], revision)
            self.deliver(batch[len(batch) // 2 :], revision)
            return
        dropped = min(answer.rejected, len(batch)) if answer.outcome == "taken" else len(batch)
        self._state.sent += len(batch) - dropped
        if dropped:
            self._note_drop(batch, dropped, answer.reason)
        elif answer.reason:
            log.warning("otlp endpoint warns", reason=answer.reason)
        if dropped == len(batch):
            # With a wrong token every request is refused, so the rest of a backlog waits.
            self._postpone(0)
        else:
            self._backoff.reset()
        if dropped or time.monotonic() > self._saved_at + 1:
            self._save()
            self._saved_at = time.monotonic()

    def _until_answered(self, body: bytes) -> Answer:
        state = self._state
        while not self._stop.wait(min(state.retry_at - time.time(), LONGEST_WAIT)):
            answer = self._objection() or endpoint.post(self._config, body)
            if answer.outcome != "retry":
                state.trouble, state.retry_at = None, 0
                return answer
            state.trouble, delay = printable(answer.reason), self._postpone(answer.wait)
            self._save()
            log.warning("otlp records wait", reason=answer.reason, in_seconds=round(delay, 1))
        raise Stopped

    def _postpone(self, asked: float) -> float:
        """The jitter keeps a fleet from coming back at one moment."""
        backoff = self._backoff.failed()
        delay = max(asked, backoff / 2) + random.uniform(0, backoff / 2)
        self._state.retry_at = time.time() + delay
        return delay

    def _objection(self) -> Answer | None:
        """Why a sandboxed command may have chosen where the records go."""
        if time.monotonic() < self._checked_until:
            return None
        try:
            Guard(self._store, self._state.cleared).check_config(endpoint.files(self._config))
            # A file that is safe now says nothing for what it held when the daemon started.
            current = configuration.load()
            if any(getattr(current, key) != getattr(self._config, key) for key in KEYS):
                raise Refusal("config.toml has changed: restart the daemon")
        except Refusal as error:
            return Answer("retry", str(error))
        self._checked_until = time.monotonic() + CHECK_LASTS
        return None

    def _note_drop(self, batch: list[Record], count: int, reason: str) -> None:
        """A partial success does not say which records it means, so any of them may be lost."""
        state, now = self._state, time.time()
        times = [min(record.time or now, now) for record in batch]
        if state.lost and now - (state.dropped_at or 0) < DAY:
            times += state.lost
        state.lost = min(times), now
        state.dropped, state.dropped_at, state.refusal = state.dropped + count, now, reason
        log.error("otlp records dropped", count=count, reason=reason)
