"""Run a system tool with a time limit, and stream what it prints."""

import os
import select
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence

from collectors.files import BLOCK, MAX_LINE


class ToolError(Exception):
    """The tool could not start, failed or hung. The message has its own words."""


class ToolTimeout(ToolError):
    """The tool was ended, since it took too long."""


def stream(
    argv: Sequence[str], limit: float, eager: bool = False, stderr: list[str] | None = None
) -> Iterator[bytes]:
    """Yield blocks of whole lines. Only time spent waiting for the tool counts to the limit.

    Blocks are large, unless the caller is `eager` for the first lines. `stderr` gets the lines
    that a tool which succeeded wrote there.
    """
    with tempfile.TemporaryFile() as errors:
        try:
            tool = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors
            )
        except OSError as error:
            raise ToolError(f"{argv[0]}: {error.strerror}") from error
        with tool:
            assert tool.stdout is not None
            try:
                yield from _lines(tool.stdout.fileno(), limit, 1 if eager else BLOCK)
                status = tool.wait(min(limit, 5))
            except (TimeoutError, subprocess.TimeoutExpired):
                raise ToolTimeout(f"{argv[0]} did not finish within {limit:g} s") from None
            finally:
                tool.kill()
        errors.seek(0)
        said = errors.read(2000).decode(errors="replace").strip()
        if status:
            raise ToolError(f"{said} (exit {status})" if said else f"{argv[0]}: exit {status}")
        if stderr is not None:
            stderr += said.splitlines()


def until_stopped(descriptor: int, stop: threading.Event) -> Iterator[bytes]:
    """Yield what a tool that never ends prints, until it does end or we are told to stop."""
    while not stop.is_set():
        if select.select([descriptor], [], [], 1)[0]:
            try:
                data = os.read(descriptor, BLOCK)
            except OSError:  # A pseudo-terminal ends with EIO.
                return
            if not data:
                return
            yield data


def _lines(descriptor: int, limit: float, size: int) -> Iterator[bytes]:
    held = bytearray()
    while True:
        began = time.monotonic()
        if limit <= 0 or not select.select([descriptor], [], [], limit)[0]:
            yield bytes(held[: held.rfind(b"\n") + 1])
            raise TimeoutError
        data = os.read(descriptor, BLOCK)
        limit -= time.monotonic() - began
        held += data
        if not data:
            yield bytes(held)
            return
        if len(held) >= size and (cut := held.rfind(b"\n") + 1):
            yield bytes(held[:cut])
            del held[:cut]
        elif len(held) > MAX_LINE:
            raise ToolError("the tool printed a line past the length limit")
