"""The daemon's word that the store is current, and when another observer can rely on it."""

import os
import time
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from collectors.records import Unobservable
from collectors.source import Source
from observer import locations
from observer.store import database, locks
from observer.store.store import Store
from observer.window import Window

INTERVAL = 5
FRESH = 20


class Health(Struct):
    """The store has all of one source from `since` to `through`. An agent has its `profile`."""

    name: str
    profile: str = ""
    since: float | None = None
    through: float | None = None
    blind: Unobservable | None = None
    canary: str | None = None


class Heartbeat(Struct):
    time: float
    pid: int
    sources: list[Health]

    @property
    def is_fresh(self) -> bool:
        """The lock tells at once that a daemon was killed, and the time that one has stalled."""
        running = locks.daemon_is_running(locations.state_dir())
        return running and abs(time.time() - self.time) < FRESH

    def health_of(self, name: str) -> Health | None:
        return next((health for health in self.sources if health.name == name), None)


def write(store: Store, beat: Heartbeat | None) -> None:
    store.set_heartbeat(msgspec.json.encode(beat) if beat else None)


def read(store: Store) -> Heartbeat | None:
    state = store.heartbeat()
    return msgspec.json.decode(state, type=Heartbeat) if state else None


def doubt(beat: Heartbeat, window: Window, sources: Sequence[Source], confined: bool) -> str | None:
    """Why the daemon's store does not answer for these sources in this window."""
    if not beat.is_fresh:
        return f"the daemon's heartbeat is stale ({abs(time.time() - beat.time):.0f} s old)"
    for source in sources:
        health, profile = beat.health_of(source.name), source.origin.profile
        if health is None:
            return f"the daemon does not read {source.name}"
        if os.path.realpath(health.profile) != os.path.realpath(profile):
            return f"the daemon watches {health.profile}, not {profile}"
        if not (health.blind or _covers(health, window)):
            return f"the daemon has not covered this window of {source.name}"
    directory = locations.state_dir()
    # Ask, and do not try: a refused write would be a denial of our own making.
    if confined and any(os.access(p, os.W_OK) for p in (directory, directory / database.FILE)):
        return f"the sandbox can write {directory}, so the store proves nothing"
    return None


def _covers(health: Health, window: Window) -> bool:
    if health.since is None or health.through is None:
        return False
    return health.since <= window.start and health.through >= min(
        window.span.end, time.time() - FRESH
    )
