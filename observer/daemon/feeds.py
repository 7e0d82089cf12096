"""What runs beside a worker: the followed journal, `log stream`, the canary and the denial log."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import structlog

from collectors.audit.journal import Journal
from collectors.records import Batch
from collectors.seatbelt.source import UnifiedLog
from observer import locations, window
from observer.config import Config
from observer.daemon import canary
from observer.daemon.worker import MAX_BACKOFF, Backoff, Worker
from observer.events.following import INTERVAL, Follower
from observer.events.reading import Filters
from observer.ingest import absorb
from observer.look import Look, Request
from observer.sources import SourceStatus
from observer.store import database

log = structlog.get_logger()


def start(name: str, job: Callable[[], None], stop: threading.Event) -> threading.Thread:
    """Run a job in a thread of its own, and again after each failure, ever more slowly."""

    def supervise() -> None:
        backoff = Backoff()
        while not stop.is_set():
            began = time.monotonic()
            try:
                job()
                return
            except Exception as error:
                if time.monotonic() - began > MAX_BACKOFF:
                    backoff.reset()
                delay = backoff.failed()
                log.warning("restarting", job=name, reason=str(error), in_seconds=delay)
                stop.wait(delay)

    thread = threading.Thread(target=supervise, name=name, daemon=True)
    thread.start()
    return thread


def beside(worker: Worker) -> Iterator[threading.Thread]:
    if isinstance(worker.source, Journal | UnifiedLog):
        yield start(f"{worker.name} feed", lambda: _feed(worker), worker.stop)
    if worker.name != "claude":
        yield start(f"{worker.name} canary", lambda: _canary(worker), worker.stop)


def _feed(worker: Worker) -> None:
    source = worker.source
    # What came while no feed was running is read by the worker.
    worker.notify()
    worker.watched = True
    try:
        if isinstance(source, Journal):
            source.access().follow(worker.notify, worker.stop)
        elif isinstance(source, UnifiedLog):
            with closing(database.open_writable(locations.state_dir())) as store:
                for batch in _streamed(worker, source):
                    absorb(store, source.name, [batch])
    finally:
        worker.watched = False


def _streamed(worker: Worker, source: UnifiedLog) -> Iterator[Batch]:
    from collectors.seatbelt.stream import stream

    for batch in stream(source.command, worker.stop):
        if batch.gaps:
            # `log show` has what the stream dropped, or records a gap of its own.
            batch.gaps = []
            worker.notify()
        yield batch


def _canary(worker: Worker) -> None:
    result = canary.sing(worker.source, worker.stop.wait)
    if worker.stop.is_set():
        return
    worker.health.canary = canary.describe(worker.source, result)
    log.info("canary", source=worker.name, result=worker.health.canary)
    if canary.proves_blindness(worker.source, result):
        worker.deaf = f"the canary was {worker.health.canary}"
        worker.notify()


def log_denials(config: Config, names: list[str], stop: threading.Event) -> Callable[[], None]:
    """One structured record a denial, for a log shipper to carry."""
    follower = Follower(Filters())
    request = Request(config, window.between(time.time(), None))
    statuses = [SourceStatus(name, "observed") for name in names]

    def job() -> None:
        with closing(database.open_writable(locations.state_dir())) as store:
            while not stop.wait(INTERVAL):
                with store.transaction("DEFERRED"):
                    found = follower.poll(Look(store, request, statuses, durable=True))
                for event in found:
                    log.info("denial", **event.as_json())

    return job
