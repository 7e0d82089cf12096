"""Read `log stream`. It is quick but may drop rows, so `log show` still covers the same time."""

import os
import pty
import signal
import subprocess
import threading
import tty
from collections.abc import Iterator

from collectors.files import MAX_LINE
from collectors.process import ToolError, until_stopped
from collectors.records import Batch
from collectors.seatbelt.formats import new_parser
from collectors.seatbelt.show import OPTIONS


def stream(command: str, stop: threading.Event) -> Iterator[Batch]:
    # On a pipe, `log` may hold rows back until its buffer is full.
    ours, theirs = pty.openpty()
    try:
        tty.setraw(theirs)
        argv = [command, "stream", *OPTIONS]
        tool = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=theirs, stderr=theirs)
    except OSError:
        os.close(ours)
        raise
    finally:
        os.close(theirs)
    parser, held = new_parser(), b""
    try:
        for data in until_stopped(ours, stop):
            lines, _, held = (held[:MAX_LINE] + data).rpartition(b"\n")
            # Closing makes a loss marker a gap now, and not when the next row comes.
            yield parser.read(lines, last=True)
    finally:
        _end(tool)
        os.close(ours)
    if not stop.is_set():
        raise ToolError(parser.refusal or f"{command} stream ended with status {tool.returncode}")


def _end(tool: subprocess.Popen[bytes]) -> None:
    # SIGTERM would drop what it has not written yet.
    tool.send_signal(signal.SIGINT)
    try:
        tool.wait(2)
    except subprocess.TimeoutExpired:
        tool.kill()
        tool.wait()
