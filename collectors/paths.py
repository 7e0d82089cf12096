"""Compare paths as text. Evidence can come from another machine, so nothing here asks the disk."""

import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

HOME = re.compile(r"/(?:var/)?(?:home|Users)/[^/]+|/(?:var/)?root(?=/|$)")
# Names in a project that the sandbox keeps read-only, whatever `allowWrite` says.
PROTECTED_ANYWHERE = re.compile(
    r"/(?:\.(?:bash_profile|bashrc|gitconfig|gitmodules|idea|mcp\.json|profile|ripgreprc|vscode"
    r"|zprofile|zshrc)|\.git/(?:config|hooks)[^/]*|\.claude/(?:agents|commands|hooks|launch\.json"
    r"|loop\.md|output-styles|routines|scheduled_tasks\.json|settings(?:\.local)?\.json|skills"
    r"|workflows))(?:/|$)"
)
# With these at its top, git would take the project for a bare repository and run its hooks.
PROTECTED_AT_TOP = ("HEAD", "config", "hooks", "objects", "refs")


def is_under(path: str, directory: str) -> bool:
    directory = directory.rstrip("/")
    return path == directory or path.startswith(directory + "/")


def has_glob(path: str) -> bool:
    return "*" in path or "?" in path or "[" in path


def covers(entry: str, path: str) -> bool:
    """Whether a policy entry (a file, a directory or a glob) takes in the path."""
    entry = entry.removesuffix("/**") or "/"
    if not has_glob(entry):
        return is_under(path, entry)
    return _glob_covers(entry.strip("/").split("/"), path.strip("/").split("/"))


def closest(entries: Iterable[str], path: str) -> str | None:
    """The most specific entry that covers the path."""
    path = physical(path)
    return max((entry for entry in entries if covers(entry, path)), key=len, default=None)


def _glob_covers(globs: list[str], names: list[str]) -> bool:
    reached = {0}
    for glob in globs:
        if glob == "**":
            reached = set(range(min(reached), len(names) + 1))
        else:
            reached = {i + 1 for i in reached if i < len(names) and fnmatchcase(names[i], glob)}
        if not reached:
            return False
    return True


def is_protected(path: str, project: str | None) -> bool:
    if PROTECTED_ANYWHERE.search(path):
        return True
    return bool(project) and any(is_under(path, f"{project}/{name}") for name in PROTECTED_AT_TOP)


def home_of(path: str | None) -> str | None:
    match = HOME.match(path or "")
    return match[0] if match else None


def absolute(path: str, directory: str | None) -> str:
    """Resolve a relative path where the directory is known."""
    return posixpath.normpath(posixpath.join(directory or "", path))


def physical(path: str) -> str:
    """One spelling for the directories that macOS keeps under /private."""
    return path[8:] if path.startswith(("/private/tmp", "/private/var", "/private/etc")) else path
