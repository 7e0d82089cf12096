"""What runs beside a worker: the following of its source, and its canary."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing

import structlog

from collectors.source import Canary
from observer import locations
from observer.daemon.worker import Worker
from observer.ingest import canary
from observer.ingest.pipeline import Ingest
from observer.sinks.backoff import MAX_BACKOFF, Backoff
from observer.store import database

log = structlog.get_logger()
LONGEST_CANARY_PAUSE = 600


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
    if worker.source.followable:
        yield start(f"{worker.name} feed", lambda: _feed(worker), worker.stop)
    if own := worker.source.canary():
        yield start(f"{worker.name} canary", lambda: _prove_delivery(worker, own), worker.stop)


def _feed(worker: Worker) -> None:
    # What came while no feed was running is read by the worker.
    worker.notify()
    worker.watched = True
    try:
        with closing(database.open_writable(locations.state_dir())) as store:
            for batch in worker.source.follow(worker.notify, worker.stop):
                Ingest(store, worker.config, worker.note_rows).absorb(worker.source, [batch])
    finally:
        worker.watched = False


def _prove_delivery(worker: Worker, own: Canary) -> None:
    """The kernel can omit a row, so a silent canary is tried until it or another row arrives."""
    first, backoff = time.time(), Backoff(LONGEST_CANARY_PAUSE)
    while True:
        result = canary.check_delivery(own, worker.stop.wait)
        if worker.stop.is_set():
            return
        # A try that was not possible takes nothing back from an earlier silence.
        if result != "impossible" or not worker.unproven:
            worker.health.canary = canary.describe(own, result)
            worker.unproven_since = first if canary.proves_blindness(own, result) else None
            log.info("canary", source=worker.name, result=worker.health.canary)
            worker.notify(retry=True)
        if worker.stop.wait(backoff.failed()) or not worker.unproven:
            return
