"""The shell scripts that set a sandboxed command's variables, made from the table of tools."""

import os
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

from collectors.inference.catalogue import TOOLS
from observer import locations
from observer.setup import copies

SOURCED, FIRST_LINE, REFRESH, IGNORE = "env.sh", "start.sh", "refresh.sh", "placeholders.sh"
PRELOAD = "preload.cjs"
HEADER = "# Written by `observer init`, which overwrites any edit.\n"
# With no copy of ~/.npmrc, npm would take its default registry. This one can only fail.
NO_REGISTRY = "https://run-observer-init.invalid/"

# Variables of the table that the script does not simply point into the cache.
NOT_MOVED = (
    # env.sh moves these itself, with links to what the real directory holds.
    *("CARGO_HOME", "GOPATH", "GRADLE_USER_HOME"),
    # These hold installed programs, which would be lost.
    *("PIPX_HOME", "PLAYWRIGHT_BROWSERS_PATH"),
    # It would override the cache that a project has checked in.
    "YARN_CACHE_FOLDER",
)
# npm warns of these in every run, so they are set only where they are needed.
CONDITIONS = {
    "npm_config_store_dir": "command -v pnpm > /dev/null",
    "npm_config_devdir": '[ -d "$HOME/Library/Caches" ]',
}
# Both read the same store.
SAME_DIRECTORY = {"npm_config_store_dir": "pnpm_config_store_dir"}
# Each prints what changes when a file is edited, replaced or linked elsewhere.
STAT = {"darwin": "/usr/bin/stat -L -f '%N %i %z %Fc'", "linux": "stat -L -c '%n %i %s %z'"}


def _quoted(path: object) -> str:
    """With `~`, a settings file that is shared between machines works on each."""
    short = locations.abbreviate(path)
    return "~/" + shlex.quote(short[2:]) if short.startswith("~/") else shlex.quote(str(path))


def first_line(own: Path) -> str:
    outside = '[ "${SANDBOX_RUNTIME-}" != 1 ]'
    return f"{outside} || . {_quoted(own / SOURCED)} || export npm_config_registry={NO_REGISTRY}"


def refresh_command(own: Path) -> str:
    return f"/bin/sh {_quoted(own / REFRESH)}"


def render(own: Path, cache: Path) -> dict[str, bytes]:
    fields = {
        "OWN": shlex.quote(str(own)),
        "CACHE": shlex.quote(str(cache)),
        "PYTHON": shlex.quote(sys.executable),
        "STAT": STAT.get(sys.platform, STAT["linux"]),
        "SOURCES": " ".join(f"~/{name}" for name in copies.SOURCES),
        "NO_REGISTRY": NO_REGISTRY,
        "TABLE": "\n".join(dict.fromkeys(_table())),
    }
    texts = {name: _fill(name, fields) for name in (SOURCED, REFRESH, IGNORE)}
    texts[FIRST_LINE] = first_line(own) + "\n"
    written = {name: os.fsencode(HEADER + text) for name, text in texts.items()}
    return written | {PRELOAD: Path(__file__).with_name(PRELOAD).read_bytes()}


def _fill(name: str, fields: dict[str, str]) -> str:
    """A template has `@@NAME@@` for a field."""
    parts = Path(__file__).with_name(name).read_text().split("@@")
    parts[1::2] = [fields[field] for field in parts[1::2]]
    return "".join(parts)


def _table() -> Iterator[str]:
    for tool in TOOLS:
        for variable in (place.variable for place in tool.places):
            if variable and variable not in NOT_MOVED:
                yield _move(variable)
        if tool.inside and not tool.inside.startswith("-"):
            yield f'[ -z "${{TMPDIR-}}" ] || {_export(tool.inside)}'
        if tool.proxy:
            yield f'[ -z "${{HTTPS_PROXY-}}" ] || {_export(tool.proxy)}'


def _move(variable: str) -> str:
    name = SAME_DIRECTORY.get(variable, variable).lower()
    line = f"_observer_move {variable} {name}"
    return f"if {CONDITIONS[variable]}; then {line}; fi" if variable in CONDITIONS else line


def _export(assignment: str) -> str:
    name, _, value = assignment.partition("=")
    return f'export {name}="{value}"'
