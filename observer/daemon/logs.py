"""The daemon's own log: for people on a terminal, and JSON anywhere else."""

import sys
from contextlib import suppress

import structlog
from structlog.typing import Processor

from observer.terminal import coloured


class Stderr:
    """A log on a full disk must not stop the daemon."""

    def info(self, line: str) -> None:
        with suppress(OSError):
            sys.stderr.write(line + "\n")
            sys.stderr.flush()

    warning = error = info


def configure() -> None:
    renderer: Processor = structlog.processors.JSONRenderer()
    if sys.stderr.isatty():
        renderer = structlog.dev.ConsoleRenderer(colors=coloured(), repr_native_str=True)
    structlog.configure(
        [structlog.processors.add_log_level, structlog.processors.TimeStamper("iso"), renderer],
        logger_factory=lambda *_: Stderr(),
    )
