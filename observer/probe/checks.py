"""What the two halves of a probe share."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

# Events about a file of this name are never counted.
PREFIX = ".observer-probe-"
Result = Literal["pass", "fail", "open"]


class Check(Struct, frozen=True):
    """An `open` check could not be settled from where it ran."""

    name: str
    result: Result
    detail: str


def outside_directories() -> list[Path]:
    """Places that the user can write, and a sandboxed command normally cannot."""
    return [Path.home(), Path("/var/tmp")]
