"""Remember when the user's settings were strict, which transcripts do not say."""

import os
import time

from collectors.records import Span
from observer import locations
from observer.store.store import Store


def record(store: Store) -> None:
    """Settings are known to have held from their files' last change until now."""
    managed = locations.managed_dir()
    drop_ins = managed / "managed-settings.d"
    paths = [locations.claude_dir() / "settings.json", managed / "managed-settings.json", drop_ins]
    changes = [_changed(str(path)) for path in (*paths, *sorted(drop_ins.glob("*.json")))]
    digest, now = ":".join(map(str, changes)), time.time()
    query = "SELECT start, end, digest, strict FROM postures ORDER BY start DESC"
    start, end, known, strict = store.db.execute(query).fetchone() or (0, 0, None, False)
    if digest == known:
        if strict:
            store.db.execute("UPDATE postures SET end = max(end, ?) WHERE start = ?", (now, start))
        return

    from observer.policy.model import Policy

    policy = Policy.current(None)
    began = min(max(end, start + 0.001, *changes), now)
    values = (began, now, digest, policy.enabled, policy.enabled and policy.strict)
    store.db.execute("INSERT OR REPLACE INTO postures VALUES (?, ?, ?, ?, ?)", values)


def _changed(path: str) -> float:
    try:
        return max(os.stat(path).st_mtime, os.lstat(path).st_mtime)
    except OSError:
        return 0


def strict_spans(store: Store) -> list[Span]:
    query = "SELECT start, end FROM postures WHERE strict ORDER BY start"
    return [Span(*row) for row in store.db.execute(query)]
