"""Tell which stretch the client deleted before we could read it."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from collectors.files import open_regular
from collectors.records import Gap, Span

DAY = 86400
DEFAULT_DAYS = 30


def deleted_by_client(config: Path, uncovered: list[Span], now: float) -> list[Gap]:
    if not uncovered or uncovered[0].start > now - DAY:
        return []
    days = _value(config / "settings.json", "cleanupPeriodDays")
    days = days if isinstance(days, int) and days > 0 else DEFAULT_DAYS
    kept_since = now - days * DAY
    if uncovered[0].start > kept_since - 60:
        return []
    first_use = _first_use(config)
    if first_use is None:
        return []
    reason = f"Claude Code deletes transcripts after {days} days"
    lost = (Span(max(start, first_use), min(end, kept_since)) for start, end in uncovered)
    return [
        Gap("claude", f"deleted:{start}", start, end, reason) for start, end in lost if start < end
    ]


def _first_use(config: Path) -> float | None:
    for directory in (config, config.parent):
        try:
            stamp = _value(directory / ".claude.json", "firstStartTime")
            return datetime.fromisoformat(stamp).timestamp()
        except (TypeError, ValueError):
            continue
    return None


def _value(path: Path, key: str) -> Any:
    try:
        with open_regular(path) as file:
            return json.loads(file.read()).get(key)
    except (OSError, ValueError, AttributeError, RecursionError):
        return None
