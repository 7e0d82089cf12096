"""A mapping that cannot grow without end."""

from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")


def remember(recent: dict[Key, Value], key: Key, value: Value, limit: int) -> None:
    """Past the limit, the older half is forgotten. Dropping one at a time would be quadratic."""
    recent.pop(key, None)
    recent[key] = value
    if len(recent) > limit:
        for old in list(recent)[: limit // 2]:
            del recent[old]
