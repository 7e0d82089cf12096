"""Tell which stretches were deleted before we could read them."""

import json
from datetime import datetime
from pathlib import Path
from typing import Any

from collectors.absence import deleted_by
from collectors.files import open_regular
from collectors.records import Gap, Span

DAY = 86400
DEFAULT_DAYS = 30


def deleted_by_client(config: Path, uncovered: list[Span], now: float) -> list[Gap]:
    if not uncovered or uncovered[0].start > now - DAY:
        return []
    days = _days_kept(config)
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


def deleted_early(config: Path, gone: dict[str, float], last_look: float, now: float) -> list[Gap]:
    """`gone` has the last known change of each transcript. It may have grown since."""
    kept_since = now - _days_kept(config) * DAY if gone else now
    gaps = []
    for name, modified in gone.items():
        if modified > kept_since:
            start = min(max(modified, last_look), now)
            end = min(max(deleted_by(Path(name)), start), now)
            reason = f"{Path(name).name} was deleted, and may have grown before that"
            gaps.append(Gap("claude", f"gone:{name}:{start}", start, end, reason))
    return gaps


def _days_kept(config: Path) -> int:
    days = _value(config / "settings.json", "cleanupPeriodDays")
    return days if isinstance(days, int) and days > 0 else DEFAULT_DAYS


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
