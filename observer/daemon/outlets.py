"""Start the sinks that are asked for, each in a thread, so that none holds up ingest."""

import threading
from collections.abc import Iterator
from functools import partial

from collectors.source import Source
from observer.config import Config
from observer.daemon import feeds
from observer.daemon.worker import Worker, reports
from observer.sinks.alerts import channels
from observer.sinks.alerts.sink import Alerts
from observer.sinks.delivery import Bookmark, Sink, deliver
from observer.sinks.denial_log import DenialLog
from observer.sinks.otlp import sink as otlp
from observer.store.store import Store


def start(
    config: Config, log_denials: bool, store: Store, workers: list[Worker], stop: threading.Event
) -> Iterator[threading.Thread]:
    def run(sink: Sink, awaited: list[threading.Event]) -> threading.Thread:
        return feeds.start(sink.name, partial(deliver, sink, config, read, stop, awaited), stop)

    def read() -> dict[Source, bool]:
        return {worker.source: worker.is_wanted() for worker in workers}

    if log_denials:
        yield run(DenialLog(), [])
    # Which hosts are new, and which programs are safe, depends on all of an agent's history.
    history = [worker.caught_up for worker in workers if worker.source.role == "agent"]
    for channel, wanted in channels.every(config):
        sink = Alerts(channel, config, stop)
        if wanted:
            yield run(sink, history)
        else:
            Bookmark(store, sink.name).forget()
    if config.otlp_endpoint:
        health = partial(reports, workers)
        yield feeds.start("otlp", partial(otlp.run, config, health, stop, history), stop)
    else:
        otlp.forget(store)
