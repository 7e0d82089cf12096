"""Tell whether a sandboxed command could have chosen what observer runs, or where it sends."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from collectors.absence import may_exist
from collectors.files import open_regular
from collectors.records import Unobservable
from collectors.source import Source
from observer import locations
from observer.agents import registry
from observer.agents.interface import Agent, Policies
from observer.errors import Refusal
from observer.store import activity
from observer.store.store import Store

LONGEST_SHEBANG = 512


def expand(command: Sequence[str]) -> list[str]:
    return [os.path.expanduser(word) if word.startswith("~/") else word for word in command]


def stamp(path: str) -> str:
    """It changes with the file, and no program can set it back."""
    try:
        both = (os.lstat(path), os.stat(path))
    except OSError:
        return ""
    return " ".join(f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}" for status in both)


class Guard:
    """Judges by the settings as they are when it is made.

    `cleared` has the stamp of each file that has passed. Settings that lose the sandbox lose its
    write rules too, and the alert about that still has to go out through an unchanged program.
    """

    def __init__(self, store: Store, cleared: dict[str, str] | None = None) -> None:
        self._cleared = {} if cleared is None else cleared
        self._on_record = activity.sandboxed_projects(store)
        # An agent that was never here has default settings, and no command that runs under them.
        self._policies = [
            Policies(agent)
            for agent in registry.every()
            if agent.name in self._on_record or may_exist(agent.profile().directory)
        ]

    def check_configured(self, argv: Sequence[str]) -> None:
        """For a command that config.toml names."""
        self.check_config()
        self.check(argv)

    def check_config(self, named_files: Iterable[str] = ()) -> None:
        """For config.toml, and files that it names.

        Whoever writes that file also decides what is on record, so it has to be safe from a
        session in its own directory, whether or not there has been one.
        """
        config = locations.config_file()
        self._check(str(config), [str(Path.home()), str(config.parent)])
        for path in named_files:
            self._check(path, [str(Path.home())])

    def check(self, argv: Sequence[str]) -> None:
        """The program, its interpreter, and any argument that may be a script."""
        for path in filter(os.path.isabs, [*argv, *_interpreter(argv[0])]):
            self._check(path, [str(Path.home())])

    def _check(self, path: str, likely_projects: list[str]) -> None:
        stamps = {name: stamp(name) for name in _ways_to(path) if _is_ours_to_change(name)}
        for policies, project in self._sandboxes(likely_projects) if stamps else ():
            policy = policies[project]
            for name in stamps:
                if not policy.enabled and self._cleared.get(name) == stamps[name]:
                    continue
                if policy.judge_path(name, writing=True).verdict != "deny":
                    raise _could_write(policies.agent, project, name)
        self._cleared.update(stamps)

    def _sandboxes(self, likely_projects: Iterable[str]) -> Iterator[tuple[Policies, str | None]]:
        for policies in self._policies:
            for project in (None, *likely_projects):
                if policies[project].enabled:
                    yield policies, project
            for project in self._on_record.get(policies.agent.name, ()):
                yield policies, project


def objection(source: Source, store: Store) -> Unobservable | None:
    """Why the program that config.toml names for a source must not run."""
    if not (name := source.configured_program):
        return None
    try:
        Guard(store).check_configured([os.path.abspath(shutil.which(name) or name)])
    except Refusal as error:
        remedy = "take it out of config.toml, or put both out of the sandbox's reach"
        return Unobservable(f"`log_command` is not safe to run: {error}", remedy)
    return None


def _could_write(agent: Agent, project: str | None, name: str) -> Refusal:
    return Refusal(
        f"a sandboxed command in {locations.abbreviate(project or 'any project')}"
        f" could write {locations.abbreviate(name)}: check that file, and write-deny it for"
        f" {agent.words.title} with {agent.words.deny_write}"
    )


def _interpreter(program: str) -> list[str]:
    with suppress(OSError), open_regular(Path(program)) as file:
        line = file.readline(LONGEST_SHEBANG)
        if line.startswith(b"#!") and b"\0" not in line:
            return os.fsdecode(line[2:]).split()
    return []


def _ways_to(path: str) -> list[str]:
    """The file, and each link on the way to it: to replace any of them is to choose the file."""
    found, pending = {os.path.realpath(path): None}, [Path(path)]
    while pending:
        name = pending.pop()
        for part in filter(os.path.islink, (name, *name.parents)):
            link = Path(os.path.realpath(part.parent), part.name)
            if str(link) not in found:
                found[str(link)] = None
                pending.append(link.parent / os.readlink(link))
    return list(found)


def _is_ours_to_change(path: str) -> bool:
    """A sandbox gives a command no right that the account lacks."""
    for part in (Path(path), *Path(path).parents):
        with suppress(OSError):
            if part.stat().st_uid == os.getuid() or os.access(part, os.W_OK):
                return True
    return False
