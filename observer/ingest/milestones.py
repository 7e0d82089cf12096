"""When something was first done in a profile."""

import time
from contextlib import closing, suppress

from collectors.records import Origin
from observer import locations
from observer.store import database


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
