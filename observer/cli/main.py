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

# By task, each command and its module, which is imported only when the command runs.
TASKS = {
    "See what the sandbox blocks": {
        "report": "report",
        "events": "events",
        "trace": "trace",
        "demo": "demo",
    },
    "Make your work run in it": {
        "init": "setup",
        "fix": "fix",
        "plugin": "plugin",
        "undo": "setup",
    },
    "Build an allowlist, alone or as a team": {
        "run": "run",
        "hosts": "hosts",
        "propose": "propose",
        "replay": "replay",
        "export": "export",
    },
    "Check your settings": {"doctor": "doctor", "explain": "explain", "probe": "probe"},
    "Keep watching": {
        "daemon": "daemon",
        "service": "service",
        "status": "status",
        "audit-rules": "audit_rules",
    },
    "Look after observer": dict.fromkeys(("config", "purge", "completion"), "housekeeping"),
}
COMMANDS = {name: module for commands in TASKS.values() for name, module in commands.items()}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"observer.cli.{COMMANDS[cmd_name]}")
        command: click.Command = getattr(module, cmd_name.replace("-", "_"))
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        widest = max(map(len, COMMANDS))
        for task, names in TASKS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            # A summary that is too long for its line wraps, and is not cut short.
            rows = [(f"{c.name:{widest}}", c.get_short_help_str(200)) for c in commands]
            with formatter.section(task):
                formatter.write_dl(rows)


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="observer")
def observer() -> None:
    """See what the sandbox of Claude Code or Codex blocks, and build a strict allowlist.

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
