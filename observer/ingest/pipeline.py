"""The one ingest path: bring a store up to date with the sources, for one window."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from collectors.records import Batch, Span, Unobservable
from collectors.source import Source
from observer import errors, locations
from observer.config import SOURCE_NAMES, Config
from observer.ingest import guard, sources
from observer.ingest.processes import Owners
from observer.store import clock, database, locks
from observer.store.pruning import prune
from observer.store.store import Ledger, Store

Item = TypeVar("Item")
Items = Iterable[Batch | Unobservable]
# For each source, why it could not be read.
Blindness = dict[str, Unobservable | None]
Progress = Callable[[str, Batch], None]


class Ingest:
    def __init__(self, store: Store, config: Config, progress: Progress | None = None) -> None:
        self.store, self.config, self.progress = store, config, progress

    def catch_up(self, window: Span, chosen: Sequence[Source]) -> Blindness:
        with self.writing():
            return self.read(window, chosen)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Around any reading into the user's own store. It tidies up afterwards."""
        directory = locations.state_dir()
        # A daemon may be backfilling for minutes, and a query can do without saving.
        patience = 1 if locks.daemon_is_running(directory) else database.BUSY_SECONDS
        with locks.ingest_lock(directory, patience):
            clock.mend_after_going_back(self.store)
            yield
            prune(self.store, SOURCE_NAMES, self.config.retention_days, self.config.max_store_mb)

    def read(self, window: Span, chosen: Sequence[Source]) -> Blindness:
        return {
            s.name: guard.objection(s, self.store) or self.absorb(s, s.read(window, self.ledger(s)))
            for s in chosen
        }

    def ledger(self, source: Source) -> Ledger:
        return self.store.ledger(source.name, source.origin)

    def absorb(self, source: Source, items: Items) -> Unobservable | None:
        """Commit what one of this machine's sources yields."""
        if source.role == "kernel":
            items = map(Owners(sources.agents(self.config)).identify, items)
        return self.commit(self.ledger(source), items, source.name)

    def commit(self, ledger: Ledger, items: Items, label: str) -> Unobservable | None:
        blind = None
        for item in guarded(items):
            if isinstance(item, Unobservable):
                blind = item
                continue
            ledger.commit(item)
            if self.progress:
                self.progress(label, item)
        return blind


def guarded(items: Iterable[Item]) -> Iterator[Item | Unobservable]:
    """A fault in one collector blinds its source, and leaves the others to be read."""
    try:
        yield from items
    except database.Error:
        raise
    except Exception as error:
        remedy = "report this fault in observer to its makers"
        yield Unobservable(errors.describe_fault(error), remedy, "internal")
