"""Show a change, and ask before it is made."""

import sys
from collections.abc import Iterable
from pathlib import Path

from observer import locations
from observer.confinement import confinement
from observer.errors import FAILED, Refusal
from observer.terminal import paint, printable, show, wrap


def show_diff(lines: Iterable[str], to_stderr: bool = False) -> None:
    colours = {"+": "green", "-": "red"}
    shown = (paint(printable(line), colours.get(line[:1])) for line in lines)
    show(shown, sys.stderr if to_stderr else None)


def confirm(question: str, yes: bool) -> None:
    """Return only if the user agrees."""
    if yes:
        return
    print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not answer.endswith("\n") or not sys.stdin.isatty():
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        hint = "" if answer else " With no terminal to ask on, pass --yes."
        raise Refusal(f"nothing was changed.{hint}", FAILED)


def report_written(name: str, backup: Path | None) -> None:
    kept = f" The old file is {locations.abbreviate(backup)}." if backup else ""
    show(["", *wrap(f"Wrote {name}.{kept} `observer undo` takes it back.")], sys.stderr)


def require_unconfined() -> None:
    if sign := confinement():
        raise Refusal(f"run this in your own terminal: it is inside a sandbox ({sign})")
