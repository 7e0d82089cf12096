"""Remedies for a write to a tool's own directory. The user's real caches are never opened."""

import posixpath
from collections.abc import Iterator

from collectors.inference import tools
from collectors.inference.model import Place, Tool
from collectors.paths import is_under
from observer.diagnosis import offers
from observer.diagnosis.case import Case, Remedy, here
from observer.diagnosis.reads import NPMRC
from observer.grants import places

XDG = "~/.cache/"
# The set-up leaves these where they are, since it would lose what is installed there.
INSTALLED = ("PIPX_HOME", "PLAYWRIGHT_BROWSERS_PATH")
# These move a tool's config too.
HOMES = ("CARGO_HOME", "GRADLE_USER_HOME")
CAUSE = "Your own builds later run what is in this cache, so it stays read-only"


def of_tool(case: Case, path: str) -> Remedy | None:
    """`path` is portable."""
    if ".." in path.split("/"):
        return None
    found = _place_of(path) or _place_below(case, path)
    if not found:
        return _of_unknown_tool(case, path)
    tool, place = found
    if place.variable in INSTALLED:
        return Remedy(
            "The sandbox did its job: programs there later run outside it. Install them from your"
            " own terminal; sandboxed commands can then use them."
        )
    instead = _for_one_command(tool, place)
    if NPMRC in tool.config and case.policy.judge_path(here(NPMRC), False).verdict == "deny":
        instead += f" With {NPMRC} hidden, a private registry then needs --registry."
    if place.variable or path.startswith(XDG):
        return offers.set_up(case, CAUSE, instead)
    return Remedy(f"{CAUSE}. {instead}")


def of_command(case: Case) -> Remedy | None:
    """With no path on record, the tool's own cache is the likely place."""
    tool = next((tool for tool in case.tools if tool.places), None)
    return of_tool(case, tool.places[0].on(case.platform)) if tool else None


def _of_unknown_tool(case: Case, path: str) -> Remedy | None:
    """One that still writes there after the set-up ignores the variable."""
    if case.is_set_up or not f"{path}/".startswith(XDG):
        return None
    return offers.set_up(case, CAUSE, "For one command, set XDG_CACHE_HOME=$TMPDIR/cache.")


def _place_of(path: str) -> tuple[Tool, Place] | None:
    if places.is_shared(path):
        return None
    if found := tools.by_path(path):
        return found
    # Tools keep locks and indexes beside their caches, as in ~/.cargo/.package-cache.
    top = places.top_of(path) or path
    found = tools.by_path(top) if "/." in top else None
    if not found or found[1].runs_later or posixpath.basename(path).startswith("config"):
        return None
    inner = (place for place in places.RUNS_LATER if place != top)
    return None if any(is_under(path, place) for place in inner) or "/global" in path else found


def _place_below(case: Case, path: str) -> tuple[Tool, Place] | None:
    """In a new home, what a tool fails to make is a directory such as ~/.local/share."""
    for tool in case.tools if path != "~" else ():
        for place in tool.places:
            if is_under(place.on(case.platform), path):
                return tool, place
    return None


def _for_one_command(tool: Tool, place: Place) -> str:
    if place.variable:
        also = " and copy your config there" if place.variable in HOMES else ""
        return f"For one command, set {' and '.join(_assignments(tool, place))}{also}."
    if place.flag:
        joint = "=" if place.flag.startswith("-D") else " "
        return f"For one command, pass {place.flag}{joint}$TMPDIR/{tool.name}."
    return "Point the tool's cache at the project, or at $TMPDIR."


def _assignments(tool: Tool, place: Place) -> Iterator[str]:
    """Versions of a tool can differ in the variable. Two places in one directory can deadlock."""
    directory = f"$TMPDIR/{(place.variable or tool.name).lower()}"
    for twin in tool.places:
        if twin.linux == place.linux and twin.variable:
            yield f"{twin.variable}={directory}"
    if tool.inside and "TMPDIR" in tool.inside:
        yield tool.inside
