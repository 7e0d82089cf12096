"""One refusal, as a command's result tells it."""

from msgspec import Struct

from collectors.causes import Cause
from collectors.endpoints import split_endpoint
from collectors.paths import physical
from collectors.records import Kind


class Denial(Struct, frozen=True):
    """A denial before it is tied to its call."""

    kind: Kind
    cause: Cause
    operation: str | None
    target: str | None
    reason: str | None
    process: str | None = None
    pid: int | None = None

    @property
    def subject(self) -> str | None:
        """What two reports of one denial share: a host whatever its port, or else the path."""
        if self.target is None:
            return None
        return split_endpoint(self.target)[0] if self.kind == "network" else physical(self.target)
