"""When something was first done in a profile, and which hosts were rejected in it."""

import time
from collections.abc import Iterable
from contextlib import closing, suppress

from collectors.records import Origin
from observer import locations
from observer.store import database, decisions


def when(name: str, origin: Origin) -> float | None:
    """When something was first done, if the store can tell."""
    with suppress(*database.TROUBLE):
        if store := database.open_readonly(locations.state_dir()):
            with closing(store):
                return store.milestone(name, store.find_origin(origin))
    return None


def note(name: str, origin: Origin) -> None:
    """Note that something is done now, unless it has been before."""
    with closing(database.open_writable(locations.state_dir())) as store:
        number = store.add_origin(origin)
        if store.milestone(name, number) is None:
            store.set_milestone(name, time.time(), number)


def rejected(origin: Origin) -> set[str] | None:
    """None when the store cannot be read, which must not pass for having no rejection."""
    with suppress(*database.TROUBLE):
        if not (store := database.open_readonly(locations.state_dir())):
            return set()
        with closing(store):
            return decisions.rejected(store, store.find_origin(origin))
    return None


def revise_rejected(origin: Origin, added: Iterable[str], dropped: Iterable[str]) -> None:
    with closing(database.open_writable(locations.state_dir())) as store:
        decisions.revise(store, store.add_origin(origin), added, dropped)
