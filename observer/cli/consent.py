"""Show a change, and ask before it is made."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from observer import locations
from observer.changes.applying import require_unconfined as require_unconfined
from observer.errors import FAILED, Refusal
from observer.terminal import paint, printable, show, tell, wrap


def show_diff(lines: Iterable[str], stream: TextIO | None = None) -> None:
    colours = {"+": "green", "-": "red", "!": "yellow"}
    show((paint(printable(line), colours.get(line[:1])) for line in lines), stream)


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
    tell(["", *wrap(f"Wrote {name}.{kept} `observer undo` takes it back.")])
