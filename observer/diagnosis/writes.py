"""Remedies for a refused write."""

import os
import posixpath
import re

from collectors.paths import has_glob, home_of, is_protected, is_under
from observer.agents.settings import TRUSTED, Entry
from observer.confinement import confinement
from observer.diagnosis import caches, offers, reads, vetting
from observer.diagnosis.case import Case, Fix, Remedy, here
from observer.diagnosis.offers import IN_PROJECT, OWN_TERMINAL
from observer.grants import places
from observer.grants.types import WritePath

# Names that are gone, or different, on the next run.
PASSING = re.compile(
    r"\.(?:lock|lck|tmp|temp|part|partial|swp|pid|new)$|-(?:journal|wal|shm)$|~$"
    r"|^[._]?te?mp[._-]?(?=\w*[A-Z\d])\w{4,}$|[0-9a-f]{16}|[._-]\d{4,}$|^\d{4,}$|XXXXXX"
)
FILE_NAME = re.compile(r".\.[A-Za-z]\w{0,7}$|^\..*(?:rc|history|hst|info|config|profile)$")
MAKES_DIRECTORY = re.compile(r"mkdir|makedirs|\bclone\b|\bvenv\b|\binit\b")
WORKTREE = re.compile(
    r"(?P<common>.*/\.git)/worktrees\b|(?P<bare>.*)/worktrees/[^/]+/(?:index|HEAD)"
)
TEMPORARY = re.compile(r"(?:/var)?/tmp(?:/|$)|/var/folders/|(?:/var)?/run/user/")
HERE_DOCUMENT = "zsh keeps here-documents in /tmp. Export TMPPREFIX=$TMPDIR/zsh first."
READ_ONLY = (
    "{} is read-only in this project: you have not trusted it, or your settings say so. Change"
    " that if commands should write."
)
TO_TMPDIR = "Write in $TMPDIR, the sandbox's own temporary directory"


def refused(case: Case) -> Remedy:
    path, project = places.portable(case.target), case.event.project
    if case.local and case.policy.read_only:
        return Remedy(READ_ONLY.format(case.agent.words.title), topic="withheld")
    if is_protected(case.target, project) or case.event.cause == "protected":
        return _protected(case)
    if not case.target.startswith(("/", "~/")) or not path.isprintable():
        return _unnamed(case)
    if project and is_under(case.target, project) and not places.is_shared(project):
        key = case.agent.words.deny_write
        return Remedy(
            f"The project is writable, so {key} or a built-in rule holds this. {OWN_TERMINAL}"
        )
    if match := WORKTREE.match(path):
        return _worktree(case, match["common"] or match["bare"])
    if _in_other_home(case):
        return Remedy(f"The sandbox did its job: this is another user's home. {IN_PROJECT}")
    return _granted(case, path) or caches.of_tool(case, path) or _elsewhere(case, path)


def git_config(case: Case) -> Remedy:
    return Remedy(
        "No setting helps: git runs what .git/config names, so it is protected. Change it in your"
        " own terminal, outside the sandbox. Inside, `git -c KEY=VALUE` sets a key for one command,"
        " and `git push origin HEAD` needs no -u."
    )


def placeholder(case: Case) -> Remedy:
    cause = "The sandbox mounts a placeholder here, which git cannot add"
    instead = "For one command, give git the files by name."
    return offers.set_up(case, cause, instead)


def _in_other_home(case: Case) -> bool:
    """A grant is written with `~`, which would then name the wrong place."""
    home = home_of(case.target)
    if not home:
        return False
    if case.local and os.path.isdir(home):
        return os.path.realpath(here(case.target)) != os.path.realpath(case.target)
    return home_of(case.event.project) not in (None, home)


def _protected(case: Case) -> Remedy:
    if last_resort := case.agent.words.last_resort:
        text = f"What is written here can later run outside the sandbox, so {last_resort}."
        return Remedy(f"The path is protected. {text}", topic="protected")
    text = "No setting helps: the path is protected. Change it outside the sandbox."
    if "/.git/worktrees" in case.target:
        return Remedy(f"{text} For a second checkout, `git clone . DIR` works in the project.")
    return Remedy(text, topic="protected")


def _unnamed(case: Case) -> Remedy:
    if case.platform == "macos" and "<<" in (case.event.command or ""):
        return Remedy(HERE_DOCUMENT)
    if not case.target and (found := caches.of_command(case)):
        return found
    finder = "`observer trace -- COMMAND`" if case.platform == "linux" else "the unified log"
    cause = f"The full path is not on record: {finder} names it"
    if case.target or case.is_set_up or reads.READERS.intersection(case.programs):
        return Remedy(f"{cause}. {IN_PROJECT}")
    return offers.set_up(case, cause, "Most often it is a tool's cache.")


def _worktree(case: Case, common: str) -> Remedy:
    return Remedy(
        f"This worktree keeps its index and objects in {common}. With that in"
        f" {case.key_of(WritePath)}, commands could choose what git runs outside the sandbox."
        " Work in a full clone, or run git in your own terminal."
    )


def _granted(case: Case, path: str) -> Remedy | None:
    """A grant that is there already did nothing only if its path was missing."""
    ruling = case.policy.judge_path(here(path), True)
    entry = ruling.entry if ruling.verdict == "allow" else None
    is_absent = case.event.cause == "absent-grant"
    if not entry or not isinstance(entry.value, str):
        if is_absent and not places.cache_of(path):
            return Remedy("The path is granted, but did not exist. Make the directory yourself.")
        return None
    directory = entry.value.removesuffix("/**")
    state = case.on_disk(directory)
    if state == "missing" or (state == "unknown" and is_absent):
        return caches.of_tool(case, path) or _make(case, entry, places.portable(directory))
    if is_absent:
        return offers.done(f"{places.portable(directory)} is granted, and now exists")
    return offers.done(f"{entry.file.name} now allows it")


def _make(case: Case, entry: Entry, directory: str) -> Remedy:
    cause = f"The grant of {directory} does nothing until it exists"
    # Making the directory is what would open it.
    if found := vetting.danger(case, WritePath(directory)):
        return offers.refuse(found)
    if directory == places.portable(case.target) and _is_file_name(directory):
        return Remedy(f"{cause}. Make the file in your own terminal.")
    if not _can_make(case, directory):
        return Remedy(f"{cause}. Make the directory; that needs rights that you lack.")
    # A project's settings come with its checkout, so the user has to name what they grant.
    target = None if entry.file.scope in TRUSTED else directory
    return offers.by_fix(case, f"{cause}. Make the directory", Fix(None, directory, target=target))


def _elsewhere(case: Case, path: str) -> Remedy:
    if ".." in path.split("/") or has_glob(path):
        return offers.refuse(vetting.danger(case, WritePath(path)) or vetting.PATTERN)
    directory = stable_directory(case, path)
    if TEMPORARY.match(path):
        return _temporary(case, path, directory)
    if directory:
        return grant(case, directory, f"If the work needs {directory}, let commands write there")
    if found := vetting.danger(case, WritePath(path)):
        return offers.refuse(found)
    parent = posixpath.dirname(path)
    return Remedy(f"Too wide to open: many programs share {parent}. {IN_PROJECT}", topic="wide")


def _temporary(case: Case, path: str, directory: str | None) -> Remedy:
    if path.startswith("/tmp/zsh"):
        return Remedy(HERE_DOCUMENT)
    for tool in case.tools:
        if tool.inside and "TMPDIR" in tool.inside:
            cause = f"{tool.name} keeps temporary files outside the sandbox"
            return offers.set_up(case, cause, f"For one command, set {tool.inside}.")
    if "mktemp" in case.programs:
        return Remedy(f'{TO_TMPDIR}: give mktemp a template, "$TMPDIR/name.XXXXXX".')
    if directory and path.startswith(("/tmp/", "/var/tmp/")):
        return grant(case, directory, f"{TO_TMPDIR}. If it must be {directory}, open that")
    if places.is_shared(path):
        return Remedy(f"Too wide to open: many programs share it. {TO_TMPDIR}.")
    return Remedy(f"{TO_TMPDIR}.", topic="temporary")


def grant(case: Case, path: str, lead: str) -> Remedy:
    """The grant is of the place that links lead to, since a link can be changed afterwards."""
    real = places.spellings(here(path))[-1] if case.local else path
    if real != path and (found := vetting.danger(case, WritePath(path))):
        return offers.refuse(found)
    missing = real if case.on_disk(real) == "missing" else None
    offered = offers.by_fix(case, lead, Fix(WritePath(real), missing, target=path))
    if offered.fix and not _can_make(case, real):
        return Remedy(f"No setting helps: you cannot write {real} with no sandbox either.")
    return offered


def stable_directory(case: Case, path: str) -> str | None:
    """The narrowest directory that the next run writes in too, unless many programs share it."""
    top = places.top_of(path)
    if top is None or _is_passing(case, top):
        return None
    if path == top:
        return path if _is_directory(case, path) else None
    names = path.removeprefix(f"{top}/").split("/")
    if not _stands_for_many(case) and case.on_disk(path) != "directory":
        names.pop()
    directory = top
    for name in filter(None, names):
        if _is_passing(case, f"{directory}/{name}"):
            break
        directory += f"/{name}"
    return directory


def _is_passing(case: Case, path: str) -> bool:
    """The sandbox did not let it be made, so a directory that is there was there before."""
    return bool(PASSING.search(posixpath.basename(path))) and case.on_disk(path) != "directory"


def _stands_for_many(case: Case) -> bool:
    return case.target != case.event.target or case.target.endswith("/")


def _is_directory(case: Case, path: str) -> bool:
    """Of a name right in a shared directory. To make a directory where a file goes does harm."""
    state = case.on_disk(path)
    if state in ("directory", "file"):
        return state == "directory"
    if _stands_for_many(case):
        return True
    if _is_file_name(path):
        return False
    doing = f"{case.event.operation} {case.event.command}"
    return "/." in path or path.startswith("~/Library/") or bool(MAKES_DIRECTORY.search(doing))


def _is_file_name(path: str) -> bool:
    return bool(FILE_NAME.search(posixpath.basename(path)))


def _can_make(case: Case, path: str) -> bool:
    if not case.local:
        return True
    nearest = here(path)
    while not os.path.lexists(nearest):
        nearest = posixpath.dirname(nearest)
    # Inside a sandbox, a refusal says nothing of what the user may do outside it.
    is_writable = os.access(nearest, os.W_OK) or confinement() is not None
    return is_writable and (nearest == here(path) or os.path.isdir(nearest))
