"""Tell workers of changes to files, and have them poll wherever a change could go untold."""

import os
import stat
import time
from contextlib import suppress
from fnmatch import fnmatchcase

import structlog
from watchdog import events
from watchdog.observers import Observer
from watchdog.observers.api import BaseObserver, ObservedWatch

from collectors.source import Watch
from observer.daemon.worker import SWEEP, Worker

log = structlog.get_logger()
CHANGES: list[type[events.FileSystemEvent]] = [
    events.FileCreatedEvent,
    events.FileModifiedEvent,
    events.FileMovedEvent,
    events.DirCreatedEvent,
    events.DirMovedEvent,
    events.DirDeletedEvent,
]
# Since version 7, watchdog tells when the kernel has dropped events.
if lost := getattr(events, "EventsLostEvent", None):
    CHANGES.append(lost)


class Watcher(events.FileSystemEventHandler):
    """`flaw` says why the watch can miss changes."""

    def __init__(self, worker: Worker, watch: Watch, observer: BaseObserver) -> None:
        self.worker, self.watch, self._observer = worker, watch, observer
        self.flaw: str | None = None
        self._handle: ObservedWatch | None = None
        self._real, self._due = "", 0.0
        self._inode: int | None = None

    def on_any_event(self, event: events.FileSystemEvent) -> None:
        path = os.fsdecode(event.dest_path or event.src_path)
        if event.is_directory:
            # A new directory can hold files and links already, or be one too many to watch.
            if self.watch.recursive or path == self._real:
                self._due = 0
            return
        if not isinstance(event, events.FileModifiedEvent):
            with suppress(OSError):
                if self._leads_elsewhere(path):
                    self._due = 0
        if self._matches(path):
            named = str(self.watch.directory / os.path.relpath(path, self._real))
            self.worker.notify(named if self.watch.separate else None)

    def renew(self) -> bool:
        """Begin again if the directory is another one, or may have changed. Tells if it did."""
        real, inode = os.path.realpath(self.watch.directory), None
        with suppress(OSError):
            inode = os.stat(real).st_ino
        if (real, inode) == (self._real, self._inode) and time.monotonic() < self._due:
            return False
        if self._handle:
            with suppress(KeyError, OSError):
                self._observer.unschedule(self._handle)
        self._real, self._inode, self._handle = real, inode, None
        self._due = time.monotonic() + SWEEP
        flaw = None if inode is None else self._begin()
        if flaw and not self.flaw:
            log.warning("cannot watch, so polling", path=str(self.watch.directory), reason=flaw)
        self.flaw = flaw
        return True

    def _begin(self) -> str | None:
        try:
            self._handle = self._observer.schedule(
                self, self._real, recursive=self.watch.recursive, event_filter=CHANGES
            )
            link = self._first_link()
        except OSError as error:
            return str(error)
        return link and f"{link} is a link"

    def _first_link(self) -> str | None:
        directories = [self._real]
        while directories:
            with suppress(FileNotFoundError), os.scandir(directories.pop()) as entries:
                for entry in entries:
                    if not entry.is_dir(follow_symlinks=False):
                        if self._leads_elsewhere(entry.path):
                            return entry.path
                    elif self.watch.recursive:
                        directories.append(entry.path)
        return None

    def _leads_elsewhere(self, path: str) -> bool:
        """A write through another name of a file, or below a link, is not reported here."""
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return False
        is_link = stat.S_ISLNK(status.st_mode)
        if self._matches(path):
            return is_link or status.st_nlink > 1
        if not (is_link and self.watch.recursive) or os.path.isfile(path):
            return False
        # A link to nothing can become one to a directory, unless it names one of our files.
        return os.path.isdir(path) or not self._matches(os.readlink(path))

    def _matches(self, path: str) -> bool:
        return fnmatchcase(os.path.basename(path), self.watch.pattern)


class Watches:
    def __init__(self, workers: list[Worker]) -> None:
        self._observer = Observer(timeout=30)
        self._watchers = {
            worker: [Watcher(worker, watch, self._observer) for watch in worker.source.watches()]
            for worker in workers
        }
        self._observer.start()

    def close(self) -> None:
        self._observer.stop()

    def renew(self) -> None:
        for worker, watchers in self._watchers.items():
            renewed = [watcher.renew() for watcher in watchers]
            if any(renewed):
                worker.notify(retry=True)
                worker.watched = not any(watcher.flaw for watcher in watchers)
