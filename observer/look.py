"""Get a store that is as current as it can be made, and the truth about what it could see."""

import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import TYPE_CHECKING, TypeVar

from msgspec import Struct, structs

from collectors.records import Batch, Source, Unobservable
from observer import locations, sources, spool
from observer.config import Config
from observer.confinement import confinement
from observer.errors import INTERNAL, Refusal
from observer.ingest import Blindness, Progress, absorb, ingest
from observer.sources import SourceStatus
from observer.store import database, locks, postures, queries
from observer.store.pruning import prune
from observer.store.store import Store
from observer.window import Window

if TYPE_CHECKING:
    from observer.policy.model import Policies

Answer = TypeVar("Answer")
STORE_TROUBLE = (sqlite3.Error, OSError, Refusal)


class Request(Struct, frozen=True):
    """`policies` stand in for this machine's settings."""

    config: Config
    window: Window
    sources: Sequence[str] = ()
    files: Sequence[str] = ()
    progress: Progress | None = None
    rely_on_daemon: bool = False
    policies: "Policies | None" = None


class Look(Struct):
    """`fault` is a reason that no answer from it can be trusted, whatever it holds.

    `durable` is whether the store is the user's own, and not a throwaway one.
    """

    store: Store
    request: Request
    statuses: list[SourceStatus]
    fault: str | None = None
    confined: bool = False
    note: str | None = None
    durable: bool = False

    @property
    def source_names(self) -> list[str]:
        return [status.name for status in self.statuses]

    @property
    def shortcomings(self) -> list[str]:
        return ([self.fault] if self.fault else []) + sources.shortcomings(self.statuses)

    @property
    def blind(self) -> list[str]:
        """The shortcomings, less the gaps."""
        whole = [SourceStatus(s.name, s.state, s.reason) for s in self.statuses]
        return ([self.fault] if self.fault else []) + sources.shortcomings(whole)


def ask(
    request: Request, question: Callable[[Look], Answer], progress: Progress | None = None
) -> Answer:
    """Catch up, then answer from one consistent view of the store."""
    request = structs.replace(request, progress=progress)
    try:
        return _answer(_look(request), question)
    except sqlite3.DatabaseError as error:
        if not database.is_corrupt(error) or request.files or confinement():
            raise
    database.set_aside(locations.state_dir())
    return _answer(_look(request), question)


def _answer(look: Look, question: Callable[[Look], Answer]) -> Answer:
    with closing(look.store), look.store.transaction("DEFERRED"):
        for status in look.statuses:
            status.gaps = queries.gaps(look.store, status.name, look.request.window.span)
            if (status.reason or "").startswith(INTERNAL):
                look.fault = look.fault or status.reason
        if all(status.state == "absent" for status in look.statuses):
            look.fault = look.fault or "there is no source of evidence on this machine"
        return question(look)


def _look(request: Request) -> Look:
    if request.files:
        return _saved(request)
    chosen, absent = sources.select(request.config, request.sources)
    sign = confinement()
    look = _vouched(request, sign) if sign or request.rely_on_daemon else ""
    if isinstance(look, str):
        look = (
            _confined(request, chosen, f"({sign}), and {look}") if sign else _live(request, chosen)
        )
    look.statuses += [status for status in absent if status.name not in look.source_names]
    return look


def catch_up(store: Store, request: Request, chosen: Sequence[Source]) -> Blindness:
    """Ingest into the user's own store, and tidy up after it."""
    directory = locations.state_dir()
    # A daemon may be backfilling for minutes, and a query can do without saving.
    patience = 1 if locks.is_locked(directory / locks.DAEMON_LOCK) else database.BUSY_SECONDS
    with locks.ingest_lock(directory, patience):
        reads_claude = any(source.name == "claude" for source in chosen)
        ended = spool.finished() if reads_claude else []
        blind = _ingest(store, request, chosen)
        spool.discard(store, ended)
        prune(store, request.config)
    return blind


def _ingest(store: Store, request: Request, chosen: Sequence[Source]) -> Blindness:
    blind = ingest(store, request.window.elapsed, chosen, request.progress)
    if "claude" in blind:
        postures.record(store)
    return blind


def _statuses(blind: Blindness) -> list[SourceStatus]:
    return [sources.status_of(name, reason, list(blind)) for name, reason in blind.items()]


def _live(request: Request, chosen: list[Source]) -> Look:
    store = None
    try:
        store = database.open_writable(locations.state_dir())
        return Look(store, request, _statuses(catch_up(store, request, chosen)), durable=True)
    except STORE_TROUBLE as error:
        if store:
            store.close()
        if database.is_corrupt(error):
            raise
        # Cursors have not moved, so a later run stores what this one only shows.
        look = _without_writing(request, chosen)
        look.note = f"nothing was saved this time: {error}"
        return look


def _without_writing(request: Request, chosen: list[Source]) -> Look:
    fault = None
    try:
        store = database.open_overlay(locations.state_dir(), request.window.span)
    except STORE_TROUBLE as error:
        store, fault = database.open_throwaway(), f"the store cannot be read: {error}"
    return Look(store, request, _statuses(_ingest(store, request, chosen)), fault)


def _vouched(request: Request, sign: str | None) -> Look | str:
    from observer.daemon import heartbeat

    word = heartbeat.vouch(request.window, request.sources, confined=bool(sign))
    if isinstance(word, str):
        return word
    return Look(word.store, request, word.statuses, None, bool(sign), word.note, durable=True)


def _confined(request: Request, chosen: list[Source], why: str) -> Look:
    look = _without_writing(request, chosen)
    look.confined, look.fault = True, f"observer is itself inside a sandbox {why}"
    return look


def _saved(request: Request) -> Look:
    from collectors import saved

    store = database.open_throwaway()
    statuses: dict[str, SourceStatus] = {}

    def wanted(name: str) -> Iterator[Batch | Unobservable]:
        for source, item in saved.read(name):
            if isinstance(item, Unobservable):
                yield item
            elif not request.sources or source in request.sources:
                statuses.setdefault(source, SourceStatus(source, "observed"))
                yield item

    for name in dict.fromkeys(request.files):
        if blind := absorb(store, "saved evidence", wanted(name), request.progress, live=False):
            statuses[name] = SourceStatus("file", "unobservable", blind.reason, blind.remedy)
    fault = None if statuses else "none of the files is from the chosen sources"
    return Look(store, request, list(statuses.values()), fault)
