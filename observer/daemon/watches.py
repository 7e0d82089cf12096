"""Tell workers of changes to files, also in directories that appear later."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import structlog
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import ObservedWatch

from collectors.audit.auditlog import AuditLog
from collectors.claude.source import Claude
from observer import locations
from observer.daemon.worker import Backoff, Worker

log = structlog.get_logger()
CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]


class Watch(events.FileSystemEventHandler):
    def __init__(
        self, worker: Worker, path: Path, recursive: bool, changed: Callable[[str], None]
    ) -> None:
        self.worker, self.path, self.recursive, self.changed = worker, str(path), recursive, changed
        self.inode: int | None = None
        self.handle: ObservedWatch | None = None
        self.failed, self.backoff = False, Backoff(600)

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        if isinstance(event, events.DirDeletedEvent):
            # A directory that is made again can get the same inode.
            self.inode = -1 if path == self.path else self.inode
        elif not event.is_directory:
            self.changed(path)
        elif self.recursive:
            # Files can be in it before its own watch begins.
            self.worker.notify()


class Watches:
    def __init__(self, workers: list[Worker]) -> None:
        self._observer = Observer(timeout=30)
        self._watches = [watch for worker in workers for watch in _wanted(worker)]
        self._observer.start()

    def close(self) -> None:
        self._observer.stop()

    def renew(self, now: float) -> None:
        for watch in self._watches:
            try:
                inode = os.stat(watch.path).st_ino
            except OSError:
                inode = None
            if inode != watch.inode or (watch.failed and now >= watch.backoff.due):
                self._schedule(watch, inode)

    def _schedule(self, watch: Watch, inode: int | None) -> None:
        if watch.handle:
            with suppress(KeyError, OSError):
                self._observer.unschedule(watch.handle)
        watch.inode, watch.handle, watch.failed = inode, None, False
        if inode is not None:
            try:
                watch.handle = self._observer.schedule(
                    watch, watch.path, recursive=watch.recursive, event_filter=CHANGES
                )
            except OSError as error:
                log.warning("cannot watch, so polling", path=watch.path, reason=str(error))
                watch.failed = True
                watch.backoff.failed()
        worker = watch.worker
        worker.watched = not any(other.failed for other in self._watches if other.worker is worker)
        worker.notify(retry=True)


def _wanted(worker: Worker) -> list[Watch]:
    source = worker.source

    def file(suffix: str) -> Callable[[str], None]:
        return lambda path: worker.notify(path) if path.endswith(suffix) else None

    def anything(part: str) -> Callable[[str], None]:
        return lambda path: worker.notify() if part in os.path.basename(path) else None

    if isinstance(source, Claude):
        return [
            Watch(worker, source.config / "projects", True, file(".jsonl")),
            Watch(worker, source.config / "debug", False, file(".txt")),
            Watch(worker, source.spool, True, file(".txt")),
            Watch(worker, source.config, False, anything("settings.json")),
            Watch(worker, locations.managed_dir(), True, anything(".json")),
        ]
    if isinstance(source, AuditLog):
        return [Watch(worker, source.path.parent, False, anything(source.path.name))]
    return []
