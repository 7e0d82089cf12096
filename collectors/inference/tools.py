"""Look tools up in the table."""

import posixpath
from functools import cache

from collectors.inference.catalogue import TOOLS
from collectors.inference.model import Place, Tool
from collectors.paths import home_of, is_under


def by_program(program: str) -> Tool | None:
    return _programs().get(posixpath.basename(program))


@cache
def _programs() -> dict[str, Tool]:
    return {program: tool for tool in TOOLS for program in tool.programs}


def by_path(path: str) -> tuple[Tool, Place] | None:
    """The place that a path lies in. A tool's own directory above it, such as ~/.npm, counts."""
    if home := home_of(path):
        path = "~" + path.removeprefix(home)
    spelled = [(t, p, name) for t in TOOLS for p in t.places for name in (p.linux, p.macos)]
    for tool, place, name in spelled:
        if is_under(path, name):
            return tool, place
    above = [(tool, place) for tool, place, name in spelled if is_under(name, path)]
    return above[0] if len({tool.name for tool, _ in above}) == 1 else None
