"""The one ingest path: bring the store up to date with the sources, for one window."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence

from collectors.records import Batch, Source, Span, Unobservable
from observer.errors import INTERNAL
from observer.events.processes import identify
from observer.store.store import Store

Blindness = dict[str, Unobservable | None]
Progress = Callable[[str, Batch], None]


def ingest(
    store: Store, window: Span, sources: Sequence[Source], progress: Progress | None = None
) -> Blindness:
    """Returns, for each source, why it could not be read."""
    return {
        source.name: absorb(store, source.name, source.read(window, store), progress)
        for source in sources
    }


def absorb(
    store: Store,
    source: str,
    items: Iterable[Batch | Unobservable],
    progress: Progress | None = None,
    live: bool = True,
) -> Unobservable | None:
    """Commit what a source yields. Only `live` rows are about this machine's processes."""
    blind = None
    for item in _guarded(items):
        if isinstance(item, Unobservable):
            blind = item
            continue
        if live and source != "claude":
            item.sightings = identify(item.sightings)
        store.commit(source, item)
        if progress:
            progress(source, item)
    return blind


def _guarded(items: Iterable[Batch | Unobservable]) -> Iterator[Batch | Unobservable]:
    """A fault in one collector blinds its source, and leaves the others to be read."""
    try:
        yield from items
    except sqlite3.Error:
        raise
    except Exception as error:
        reason = f"{INTERNAL}: {type(error).__name__}: {error}"
        yield Unobservable(reason, "report this fault in observer to its makers")
