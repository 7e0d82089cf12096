"""What a cursor holds of a transcript or a debug file."""

import msgspec
from msgspec import Raw, Struct

from collectors.files import Position


class Saved(Struct):
    """`pending_from` is an offset before which no call still awaits its result or a retry."""

    position: Position
    state: Raw
    modified: float
    pending_from: int = 0


def last_change(cursor: bytes | None) -> float:
    """When a file had last been written, as of its cursor."""
    return msgspec.json.decode(cursor, type=Saved).modified if cursor else 0
