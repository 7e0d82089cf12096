"""Start the workers, keep the heartbeat, and stop."""

import os
import signal
import socket
import threading
import time
from contextlib import ExitStack, closing, suppress

import structlog

from observer import __version__, errors, locations
from observer.config import Config
from observer.confinement import confinement
from observer.daemon import feeds, logs, outlets
from observer.daemon.watches import Watches
from observer.daemon.worker import Worker, reports
from observer.ingest import guard, heartbeat, sources
from observer.otlp import extra
from observer.store import database, locks
from observer.store.schema import VERSION
from observer.store.store import Store

log = structlog.get_logger()
TICK = 0.5
# EX_TEMPFAIL: the service manager is to start us again.
RESTART = 75
STOP_PATIENCE = 4


def serve(config: Config, log_denials: bool) -> int:
    if sign := confinement():
        raise errors.Refusal(f"the daemon cannot see from inside a sandbox ({sign})")
    if config.otlp_endpoint:
        extra.wire()
    logs.configure()
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    directory = locations.make_private(locations.state_dir())
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.lock(directory / locks.DAEMON_LOCK, patience=1))
        except TimeoutError:
            raise errors.Refusal("another daemon is running", errors.FAILED) from None
        store = stack.enter_context(closing(_open()))
        for source in sources.select(config)[0]:
            if found := guard.objection(source, store):
                raise errors.Refusal(found.reason, errors.FAILED)
        return _run(config, log_denials, store, stop)


def _open() -> Store:
    try:
        return database.open_writable(locations.state_dir())
    except database.Error as error:
        if not database.is_corrupt(error):
            raise
    database.set_aside(locations.state_dir())
    return database.open_writable(locations.state_dir())


def _workers(config: Config, stop: threading.Event) -> list[Worker]:
    chosen, absent = sources.select(config)
    # An agent may be installed later.
    later = [source for source in absent if source.role == "agent"]
    return [Worker(source, config, stop) for source in chosen + later]


def _run(config: Config, log_denials: bool, store: Store, stop: threading.Event) -> int:
    workers = _workers(config, stop)
    names = [health.name for health in reports(workers)]
    threads = [thread for worker in workers for thread in feeds.beside(worker)]
    threads += outlets.start(config, log_denials, store, workers, stop)
    with closing(Watches(workers)) as watches:
        watches.renew()
        for worker in workers:
            worker.start()
        log.info("started", version=__version__, pid=os.getpid(), sources=names)
        _notify("READY=1")
        why = _supervise(store, workers, watches, stop)
    _notify("STOPPING=1")
    stop.set()
    deadline = time.monotonic() + STOP_PATIENCE
    for worker in workers:
        worker.notify()
    for thread in (*workers, *threads):
        thread.join(max(deadline - time.monotonic(), 0))
    if why:
        log.warning("exiting to be restarted", reason=why)
        if any(worker.fatal and database.is_corrupt(worker.fatal) for worker in workers):
            database.set_aside(locations.state_dir())
        return RESTART
    with suppress(database.Error):
        heartbeat.write(store, None)
    log.info("stopped")
    return errors.OK


def _supervise(
    store: Store, workers: list[Worker], watches: Watches, stop: threading.Event
) -> str | None:
    """Returns why a new process has to take over, or None when told to stop."""
    path = locations.state_dir() / database.FILE
    inode, last_beat, last_state = path.stat().st_ino, 0.0, None
    while not stop.wait(TICK if last_beat else 0.05):
        watches.renew()
        now = time.monotonic()
        if fatal := next((worker.fatal for worker in workers if worker.fatal), None):
            return str(fatal)
        state = [(w.health.since, w.health.blind, w.health.canary) for w in workers]
        if state == last_state and now - last_beat < heartbeat.INTERVAL:
            continue
        last_beat, last_state = now, state
        _notify("WATCHDOG=1")
        if not path.exists() or path.stat().st_ino != inode:
            return "the store was replaced"
        try:
            if store.version() != VERSION:
                return "the store was upgraded"
            heartbeat.write(store, heartbeat.Heartbeat(time.time(), os.getpid(), reports(workers)))
        except database.Error as error:
            log.warning("cannot write the heartbeat", reason=str(error))
    return None


def _notify(message: str) -> None:
    """systemd's notification protocol is one datagram."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
            channel.sendto(message.encode(), "\0" + address[1:] if address[0] == "@" else address)
