"""The command group, and the one place that turns what happened into an exit code."""

import importlib
import io
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TextIO

import click

from observer import __version__, errors
from observer.terminal import discard, warn

# Each command's module is imported only when it runs.
COMMANDS = {
    "report": "report",
    "events": "events",
    "init": "setup",
    "fix": "fix",
    "run": "run",
    "hosts": "hosts",
    "propose": "propose",
    "replay": "replay",
    "undo": "setup",
    "doctor": "doctor",
    "explain": "explain",
    "probe": "probe",
    "trace": "trace",
    "plugin": "plugin",
    "daemon": "daemon",
    "service": "service",
    "status": "status",
    "audit-rules": "audit_rules",
    "demo": "demo",
    "config": "housekeeping",
    "purge": "housekeeping",
    "completion": "housekeeping",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"observer.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="observer")
def observer() -> None:
    """See what Claude Code's sandbox blocks, and build a strict allowlist from real work.

    \b
    Example:
      observer report --window 15m
    """


def run(arguments: Sequence[str]) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = _status(arguments)
    if not _flush(sys.stdout):
        status = errors.UNOBSERVABLE
    _flush(sys.stderr)
    return status


def _flush(stream: TextIO | None) -> bool:
    """Tell whether all was written that anyone was waiting for."""
    if stream is None:
        return True
    try:
        stream.flush()
    except OSError as error:
        discard(stream)
        return isinstance(error, BrokenPipeError)
    return True


def _status(arguments: Sequence[str]) -> int:
    """Python exits 1 on a crash and click 2 on wrong usage, and both are verdicts here."""
    try:
        return int(observer.main(arguments, "observer", standalone_mode=False) or errors.OK)
    except click.ClickException as error:
        with suppress(OSError):
            error.show()
        return errors.USAGE
    except (click.Abort, KeyboardInterrupt):
        return errors.INTERRUPTED
    except errors.Refusal as refusal:
        warn(refusal)
        return refusal.status
    except Exception as error:
        warn(f"UNOBSERVABLE: {errors.describe(error)}")
        return errors.UNOBSERVABLE
