"""Cause one denial on purpose, to prove that a kernel route delivers."""

import os
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from collectors.process import ToolError
from collectors.records import Span
from collectors.source import Canary
from observer import locations

Result = Literal["delivered", "silent", "impossible"]
# The seconds before each look for the row.
DELAYS = (0.05, 0.2, 0.75, 1, 3)


def describe(canary: Canary, result: Result) -> str:
    return {"silent": canary.if_silent, "impossible": canary.if_impossible}.get(result, result)


def proves_blindness(canary: Canary, result: Result) -> bool:
    return canary.silence_is_blindness and result == "silent"


def check_delivery(canary: Canary, pause: Callable[[float], object] = time.sleep) -> Result:
    """`pause` waits, and gives up on the canary by returning something true."""
    directory = Path(os.path.realpath(locations.make_private(locations.state_dir())))
    # Events with a name of this form are never counted.
    path, began = directory / f".observer-canary-{secrets.token_hex(8)}", time.time()
    path.touch(0o600)
    try:
        if not canary.cause(path):
            return "impossible"
    finally:
        path.unlink()
    for delay in DELAYS:
        if pause(delay):
            return "impossible"
        with suppress(OSError, ToolError):
            if canary.arrived(path.name, Span(began - 1, time.time())):
                return "delivered"
    return "silent"
