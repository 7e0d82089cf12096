"""Keep a wrong clock from erasing history, or from leaving claims about the future."""

import time

from observer.store.store import Store
from observer.window import DAY

# Two readings of the clock, taken at least a day apart.
EARLIER, LATER = "clock, earlier", "clock, later"
# Time is believed to have passed this far beyond the earlier reading.
BELIEVED = 2 * DAY


def trusted_now(store: Store) -> float:
    """The time, unless it has jumped: a jump is believed once the clock has run on for a day."""
    now = time.time()
    earlier, later = store.milestone(EARLIER), store.milestone(LATER)
    if earlier is None or later is None:
        earlier = set_readings(store, now, now)
    elif now >= later + DAY:
        earlier = set_readings(store, later, now)
    return min(now, earlier + BELIEVED)


def mend_after_going_back(store: Store) -> None:
    """Take back what was concluded while the clock was ahead."""
    now, later = time.time(), store.milestone(LATER)
    if later is None or later < now + DAY:
        return
    earlier = store.milestone(EARLIER) or now
    with store.transaction():
        gaps = "UPDATE gaps SET start = min(start, ?1), end = ?1 WHERE end > ?1"
        store.db.execute(gaps, (now,))
        store.db.execute("UPDATE captures SET end = ?1 WHERE start <= ?1 AND end > ?1", (now,))
        if earlier > now:
            # The jump was believed, so whatever was pruned and is still on disk is read again.
            store.db.execute("DELETE FROM cursors")
            store.db.execute("DELETE FROM intervals")
        set_readings(store, min(earlier, now), now)


def set_readings(store: Store, earlier: float, later: float) -> float:
    store.set_milestone(EARLIER, earlier)
    store.set_milestone(LATER, later)
    return earlier
