"""How the OTLP sink is doing. It is stored data, which `observer status` reads too."""

from msgspec import Struct

NAME = "otlp"


class State(Struct):
    """All that the store had at the time `through` has gone out.

    `trouble` is why records wait, and `refusal` why the last were dropped, at `dropped_at`. `lost`
    is the time that the latest drops were about, and `blind` has since when each source is.
    """

    through: float | None = None
    sent: int = 0
    dropped: int = 0
    dropped_at: float | None = None
    refusal: str | None = None
    lost: tuple[float, float] | None = None
    trouble: str | None = None
    retry_at: float = 0
    revision: float = 0
    blind: dict[str, float] = {}
    cleared: dict[str, str] = {}
