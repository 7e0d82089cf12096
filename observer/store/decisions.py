"""The hosts that the user has rejected. Each is a milestone of the profile."""

import time
from collections.abc import Iterable

from observer.store.store import Store

REJECTED = "rejected "


def rejected(store: Store, origin: int | None) -> set[str]:
    query = "SELECT name FROM milestones WHERE origin = ? AND instr(name, ?) = 1"
    return {name.removeprefix(REJECTED) for (name,) in store.db.execute(query, (origin, REJECTED))}


def revise(store: Store, origin: int, added: Iterable[str], dropped: Iterable[str]) -> None:
    with store.transaction():
        for entry in added:
            store.set_milestone(REJECTED + entry, time.time(), origin)
        query = "DELETE FROM milestones WHERE origin = ? AND name = ?"
        store.db.executemany(query, ((origin, REJECTED + entry) for entry in dropped))
