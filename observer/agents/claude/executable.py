"""Find the client for the launcher that stands in its place."""

import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from observer.agents.claude import profile

LAUNCHER = "observer-claude"
# Holds the session that the launcher was called from, and then each program that it has started.
TRIED = "OBSERVER_LAUNCHED"
SESSION = "CLAUDE_CODE_SESSION_ID"
PROJECT_SIGNS = (".git", ".hg", ".jj", ".claude", "node_modules")


def command_for(launcher: str, arguments: Sequence[str]) -> list[str] | None:
    """An editor puts its own client first. An alias and the SDK give only the arguments."""
    ourselves = os.path.realpath(launcher)
    if arguments and os.path.realpath(arguments[0]) == ourselves and os.path.isabs(arguments[0]):
        return command_for(launcher, arguments[1:])
    if _starts_with_client(arguments):
        return list(arguments)
    avoided, project = {ourselves, *_tried()}, _project()
    for candidate in _candidates():
        real = Path(os.path.realpath(candidate))
        places = (real, Path(os.path.realpath(os.path.dirname(candidate))))
        in_project = project and any(place.is_relative_to(project) for place in places)
        if not in_project and str(real) not in avoided and real.name != LAUNCHER:
            return [candidate, *arguments]
    return None


def trail(program: str) -> dict[str, str]:
    """The variable by which a script that calls the launcher back is not started again."""
    steps = [os.environ.get(SESSION, ""), *_tried(), os.path.realpath(program)]
    return {TRIED: os.pathsep.join(steps)}


def _tried() -> list[str]:
    """A client gives its commands a session of its own, so a call from one of them is no loop."""
    session, *programs = os.environ.get(TRIED, "").split(os.pathsep)
    return programs if session == os.environ.get(SESSION, "") else []


def _starts_with_client(arguments: Sequence[str]) -> bool:
    """A prompt can be a path too, so being executable is not enough."""
    if not arguments:
        return False
    first = Path(arguments[0])
    if first.name == "node":
        return len(arguments) > 1 and arguments[1].endswith("/cli.js")
    named = first.name in ("claude", "claude.exe") or first.parent.match("claude/versions")
    return named and first.is_absolute() and shutil.which(arguments[0]) is not None


def _candidates() -> Iterator[str]:
    # An editor that is started from the desktop may lack the installer's directory on its PATH.
    installed = [Path.home() / ".local/bin", profile.directory() / "local"]
    for directory in (*os.get_exec_path(), *map(str, installed)):
        if os.path.isabs(directory) and (found := shutil.which(profile.NAME, path=directory)):
            yield found


def _project() -> Path | None:
    """The outermost directory of the work. The home directory, and what is above it, is none."""
    home = Path(os.path.realpath(Path.home()))
    try:
        here = Path.cwd()
    except OSError:
        return None
    places = [place for place in (here, *here.parents) if not home.is_relative_to(place)]
    marked = [p for p in places if any(os.path.lexists(p / sign) for sign in PROJECT_SIGNS)]
    if marked:
        return marked[-1]
    return here if places else None
