"""Start the sinks that are asked for, each in a thread, so that none holds up ingest."""

import threading
from collections.abc import Iterator
from functools import partial

from observer.config import Config
from observer.daemon import feeds
from observer.daemon.worker import Worker
from observer.sinks.alerts.channels import Desktop, UsersCommand
from observer.sinks.alerts.sink import Alerts
from observer.sinks.delivery import Bookmark, Sink, deliver
from observer.sinks.denial_log import DenialLog
from observer.store.store import Store


def start(
    config: Config, log_denials: bool, store: Store, workers: list[Worker], stop: threading.Event
) -> Iterator[threading.Thread]:
    sources = [worker.source for worker in workers]

    def run(sink: Sink, awaited: list[threading.Event]) -> threading.Thread:
        return feeds.start(sink.name, partial(deliver, sink, config, sources, stop, awaited), stop)

    if log_denials:
        yield run(DenialLog(), [])
    # Which hosts are new, and which programs are safe, depends on all of an agent's history.
    history = [worker.caught_up for worker in workers if worker.source.role == "agent"]
    for channel, wanted in (
        (Desktop(), config.alert_desktop),
        (UsersCommand(config.alert_command), bool(config.alert_command)),
    ):
        sink = Alerts(channel, config, stop)
        if wanted:
            yield run(sink, history)
        else:
            Bookmark(store, sink.name).forget()
