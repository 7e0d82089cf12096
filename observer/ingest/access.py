"""Choose the store for a question, and make it as current as it can be made."""

import math
import os
import time
from collections.abc import Generator
from contextlib import closing
from itertools import chain, groupby
from operator import itemgetter

from msgspec import Struct

from collectors.records import Batch, Span, Unobservable
from collectors.source import Deferred, Source
from observer import locations
from observer.confinement import confinement
from observer.ingest import health, heartbeat, sources
from observer.ingest.health import SourceStatus
from observer.ingest.pipeline import Ingest, Progress, guarded
from observer.ingest.request import Request
from observer.store import database, snapshots
from observer.store.records import TWIN_SECONDS
from observer.store.store import Store
from observer.window import EVERYTHING


class Access(Struct):
    """An open store. `fault` is a reason that no answer from it can be trusted."""

    store: Store
    statuses: list[SourceStatus]
    fault: str | None = None
    note: str | None = None
    confined: bool = False
    from_daemon: bool = False


def open_for(request: Request, progress: Progress | None = None) -> Access:
    if request.files:
        return _saved(request, progress)
    chosen, absent = sources.select(request.config, request.sources)
    access = _this_machine(request, chosen, progress)
    read = {status.name for status in access.statuses}
    access.statuses += [SourceStatus(s, "absent") for s in absent if s.name not in read]
    if not request.sources and (unread := sources.agents_left_out(request.config)):
        left_out = f"{' and '.join(unread)} is in use, but not among the `sources` in config.toml"
        access.note = "; ".join(filter(None, [access.note, left_out]))
    return access


def _this_machine(request: Request, chosen: list[Source], progress: Progress | None) -> Access:
    sign = confinement()
    if sign or request.rely_on_daemon:
        found = _from_daemon(request, bool(sign))
        if isinstance(found, Access):
            return found
        if sign:
            access = _without_writing(request, chosen, progress)
            access.confined = True
            access.fault = f"observer is itself inside a sandbox ({sign}), and {found}"
            return access
    return _live(request, chosen, progress)


def _live(request: Request, chosen: list[Source], progress: Progress | None) -> Access:
    store = None
    try:
        store = database.open_writable(locations.state_dir())
        due = [source for source in chosen if source.name not in request.resting]
        blind = Ingest(store, request.config, progress).catch_up(request.window.elapsed, due)
        return Access(store, health.statuses(chosen, request.resting | blind))
    except database.TROUBLE as error:
        if store:
            store.close()
        if database.is_corrupt(error):
            raise
        # Cursors have not moved, so a later run stores what this one only shows.
        access = _without_writing(request, chosen, progress)
        access.note = f"nothing was saved this time: {error}"
        return access


def _without_writing(request: Request, chosen: list[Source], progress: Progress | None) -> Access:
    fault = None
    try:
        store = _copy_to_extend(request, chosen)
    except database.TROUBLE as error:
        store, fault = database.open_throwaway(), f"the store cannot be read: {error}"
    blind = Ingest(store, request.config, progress).read(request.window.elapsed, chosen)
    return Access(store, health.statuses(chosen, blind), fault)


def _copy_to_extend(request: Request, chosen: list[Source]) -> Store:
    stored = database.open_readonly(locations.state_dir())
    if stored is None:
        return database.open_throwaway()
    with closing(stored):
        names, origins = [source.name for source in chosen], sources.origins(request.config)
        return snapshots.copy(stored, request.window.span, names, origins, to_extend=True)


def _from_daemon(request: Request, confined: bool) -> Access | str:
    """The store, if a daemon has covered the window; else why none has."""
    try:
        store = database.open_readonly(locations.state_dir())
        beat = heartbeat.read(store) if store else None
    except database.TROUBLE as error:
        return f"the store cannot be read: {error}"
    if store is None or beat is None:
        return "no daemon is running (see `observer service install`)"
    known = sources.available(request.config)
    names = request.sources or [source.name for source in beat.sources]
    chosen = [known[name] for name in dict.fromkeys(names)]
    if doubt := heartbeat.doubt(beat, request.window, chosen, confined):
        store.close()
        return doubt
    read = [source for source in beat.sources if source.name in names]
    oldest = min((s.through for s in read if s.through and not s.blind), default=beat.time)
    note = f"from the daemon's store, current as of {max(time.time() - oldest, 0):.0f} s ago"
    statuses = health.statuses(chosen, {source.name: source.blind for source in read})
    return Access(store, statuses, None, note, confined, from_daemon=True)


def _needed(request: Request) -> Span | None:
    """The times of the saved rows that can bear on the answer, unless all can."""
    # A row of any time shows that the project has work on record.
    if request.window == EVERYTHING or request.scope.project:
        return None
    start, end = request.window.span
    return Span(start - TWIN_SECONDS, end + TWIN_SECONDS)


def _saved(request: Request, progress: Progress | None) -> Access:
    # Loading the readers takes time, and most commands never need them.
    from collectors.parallel import ahead

    ingest = Ingest(database.open_throwaway(), request.config, progress)
    known = sources.available(request.config)
    statuses: dict[str, SourceStatus] = {}
    read = ahead(_saved_items(request, list(known.values())), sum(map(_size, request.files)))
    with closing(read):
        for (name, source_name), found in groupby(read, itemgetter(0, 1)):
            if source := known.get(source_name):
                statuses.setdefault(source.name, SourceStatus(source, "observed"))
            ledger = ingest.ledger(source or next(iter(known.values())))
            items = (item() if callable(item) else item for _, _, item in found)
            if blind := ingest.commit(ledger, items, "saved evidence"):
                statuses[f"file {name}"] = SourceStatus(None, "unobservable", blind)
    fault = None if statuses else "none of the files is from the chosen sources"
    return Access(ingest.store, list(statuses.values()), fault)


def _saved_items(
    request: Request, known: list[Source]
) -> Generator[tuple[str, str, Batch | Deferred | Unobservable], None, None]:
    """Each with the name of its file, and of its source if it has one."""
    from collectors import saved

    for name in dict.fromkeys(request.files):
        read = saved.read(name, known, _needed(request))
        source, first = next(read)
        if source and request.sources and source.name not in request.sources:
            continue
        for item in guarded(chain([first], (item for _, item in read))):
            yield name, source.name if source else "", item


def _size(name: str) -> float:
    """A pipe may hold any amount."""
    return os.path.getsize(name) if name != "-" and os.path.isfile(name) else math.inf
