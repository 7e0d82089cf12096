"""A private copy of the records that a question needs, with the truth about what could be seen."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import closing
from typing import Self

from msgspec import Struct, structs

from collectors.records import Command, Span
from observer import locations
from observer.confinement import confinement
from observer.ingest import health, sources
from observer.ingest.access import Access, open_for
from observer.ingest.health import SourceStatus
from observer.ingest.pipeline import Progress
from observer.ingest.request import ANYWHERE, Request, Scope
from observer.store import database, snapshots
from observer.store.digests import Digests
from observer.store.records import RAN, Records, add_indexes
from observer.store.store import Store


class Snapshot(Struct):
    """`fault` is a reason that no answer from it can be trusted, whatever it holds.

    `newest` is the id of the last sighting in the user's store, if this is a copy of that.
    """

    records: Records
    request: Request
    span: Span
    statuses: list[SourceStatus]
    fault: str | None
    note: str | None
    confined: bool
    from_daemon: bool
    newest: int | None
    digests: Digests

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.records.close()

    @property
    def agents(self) -> list[str]:
        """Those whose files were read, or should have been."""
        read = (status for status in self.statuses if status.state != "absent")
        return [status.name for status in read if status.is_agent]

    def of(self, agent: str) -> "Snapshot":
        """The same records, less those of the other agents."""
        kept = [status for status in self.statuses if status.name == agent or not status.is_agent]
        names = dict.fromkeys(status.name for status in kept if status.state != "absent")
        return structs.replace(self, records=self.records.of(list(names)), statuses=kept)

    @property
    def shortcomings(self) -> list[str]:
        return [*filter(None, [self.fault]), *health.shortcomings(self.statuses)]

    @property
    def blind(self) -> list[str]:
        """The shortcomings, less the gaps."""
        return [*filter(None, [self.fault]), *health.shortcomings(self.statuses, with_gaps=False)]

    def commands(
        self, sandboxing: Sequence[str] = RAN, words: Collection[str] = ("",)
    ) -> Iterator[Command]:
        """Those in scope that have any of the words in them, or whose text is unknown."""
        found = self.records.commands(self.span, sandboxing, words)
        return (c for c in found if self.request.scope.includes(c.session, c.project))


def take(request: Request, progress: Progress | None = None) -> Snapshot:
    """Catch up, copy, and let go of the store."""
    try:
        return _take(request, progress)
    except database.Error as error:
        if not database.is_corrupt(error) or request.files or confinement():
            raise
    database.set_aside(locations.state_dir())
    return _take(request, progress)


def _take(request: Request, progress: Progress | None) -> Snapshot:
    access = open_for(request, progress)
    if access.store.path is None:
        return copy_of(access, request)
    with closing(access.store):
        return copy_of(access, request)


def copy_of(access: Access, request: Request) -> Snapshot:
    store, span, newest = access.store, request.window.span, None
    if session := request.scope.session:
        scope = structs.replace(request.scope, subagents=snapshots.subagents(store, session))
        request = structs.replace(request, scope=scope)
    digests = Digests()
    names = [status.name for status in access.statuses if status.state != "absent"]
    fault = access.fault or _fault(access, request.scope)
    if store.path is not None:
        newest = snapshots.newest(store)
        if request.after is not None:
            span = snapshots.span_of_arrivals(store, request.after, span)
        # A digest is of all projects and sessions together.
        need = (
            "everything" if request.need == "tally" and request.scope != ANYWHERE else request.need
        )
        store = snapshots.copy(store, span, names, sources.origins(request.config), need)
        digests = Digests(store, access.store.path)
    add_indexes(store)
    records = Records(store, list(dict.fromkeys(names)))
    for status in access.statuses:
        status.gaps = records.gaps(status.name, request.window.span)
    return Snapshot(
        records, request, span, access.statuses, fault,
        access.note, access.confined, access.from_daemon, newest, digests,
    )  # fmt: skip


def _fault(access: Access, scope: Scope) -> str | None:
    for status in access.statuses:
        if status.blind and status.blind.cause == "internal":
            return status.reason
    is_blind = health.shortcomings(access.statuses)
    if scope != ANYWHERE and not is_blind and not _has_work_in(access.store, scope):
        return f"no work on record matches {scope}: check it, or try a longer --window"
    return None


def _has_work_in(store: Store, scope: Scope) -> bool:
    """A session that has run no command yet is known by the name of its file."""
    if scope.session and not scope.project and snapshots.has_read(store, f"/{scope.session}"):
        return True
    with closing(snapshots.workplaces(store)) as places:
        return any(scope.includes(session, project) for session, project in places)
