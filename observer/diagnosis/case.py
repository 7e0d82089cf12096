"""What a remedy is worked out from, and what it is."""

import math
import os
import shlex
import time
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from collectors import shell
from collectors.inference import tools
from collectors.inference.model import Tool
from collectors.inference.platforms import platform_of
from collectors.shell import Part
from observer.agents import registry
from observer.agents.interface import Agent, Policy
from observer.agents.settings import Platform, this_platform
from observer.events.event import Event
from observer.grants import places
from observer.grants.types import Grant, Host, Socket, Switch, WritePath
from observer.window import DAY

BY_HAND = "Or, in user settings:"
# How far back `observer fix` looks unless it is told.
FIX_DAYS = 7
Topic = Literal[
    "background", "closed-host", "credential", "done", "elsewhere", "guarded", "hidden",
    "loopback", "managed", "new-session", "noise", "offline", "protected", "security-module",
    "service", "system-policy", "telemetry", "temporary", "tolerated", "unknown", "wide",
    "withheld",
]  # fmt: skip


class Fix(Struct, frozen=True):
    """What `observer fix` does: it sets up the sandbox's own caches, makes a directory, or grants.

    With no `target` to name, it opens nothing of the user's. `time` is that of the denial.
    """

    grant: Host | WritePath | Socket | None = None
    directory: str | None = None
    sets_up: bool = False
    target: str | None = None
    time: float | None = None
    agent: str = registry.DEFAULT

    @property
    def command(self) -> str:
        return " ".join(fix_words([self]))


def fix_words(fixes: Sequence[Fix]) -> list[str]:
    """The one command that applies some fixes of one agent, quoted for a shell."""
    words = ["observer", "fix", *dict.fromkeys(quoted(fix.target) for fix in fixes if fix.target)]
    if fixes and fixes[0].agent != registry.DEFAULT:
        words += ["--agent", fixes[0].agent]
    oldest = min((fix.time for fix in fixes if fix.time), default=None)
    # A day to spare, since the command is not run at once.
    days = math.ceil((time.time() - oldest) / DAY) + 1 if oldest else 0
    if days > FIX_DAYS:
        words += ["--window", f"{days}d"]
    return words


class Remedy(Struct, frozen=True):
    """`setting` is text to paste, and has passed the check. An `alarm` goes to the report's top.

    It is `done` when today's settings already let the work run. Remedies of one `topic` give the
    same advice about different targets, so the report gives it once.
    """

    text: str
    fix: Fix | None = None
    setting: str | None = None
    alarm: bool = False
    done: bool = False
    topic: Topic | Grant | None = None

    def __str__(self) -> str:
        pieces = [self.text]
        if self.fix:
            pieces.append(f"`{self.fix.command}`")
        if self.setting:
            pieces += [BY_HAND, self.setting] if self.fix else [self.setting]
        return " ".join(pieces)


class Case(Struct, frozen=True):
    """`target` may be a directory that stands for many of the event's kind.

    Evidence that is not `local` was saved, perhaps on another machine, so our disk says nothing
    of it. `is_set_up` is whether sandboxed commands have their own caches and variables.
    """

    event: Event
    target: str
    agent: Agent
    policy: Policy
    noise: bool = False
    tolerated: bool = False
    local: bool = True
    is_set_up: bool = False

    def key_of(self, kind: type | Switch) -> str:
        return self.agent.grants.key_of(kind)

    @property
    def platform(self) -> Platform:
        event = self.event
        if event.route == "syscall" or event.cause == "security-module":
            return "linux"
        if event.route in ("kernel", "sandboxd") or event.kind == "mach":
            return "macos"
        return platform_of(event.project, self.target, this_platform())

    @property
    def typed(self) -> Part | None:
        """The part of the command that led to the denial, whichever child of it was refused."""
        command, process = self.event.command, self.event.process
        parts = [part.unwrapped for part in shell.parse(command or "").parts]
        program = process
        if all(part.program != process for part in parts):
            program = shell.program_for(command, process)
        return next((part for part in reversed(parts) if part.program == program), None)

    @property
    def programs(self) -> list[str]:
        """The refused program, the typed one, and what that was told to run, as in `npx jest`."""
        typed = self.typed
        names = [self.event.process, *((typed.program, *typed.words[1:2]) if typed else ())]
        return [name for name in names if name]

    @property
    def tools(self) -> list[Tool]:
        return list(filter(None, map(tools.by_program, self.programs)))

    def on_disk(self, path: str) -> Literal["directory", "file", "missing", "unknown"]:
        if not self.local or "\0" in path:
            return "unknown"
        path = here(path)
        if os.path.isdir(path):
            return "directory"
        return "file" if os.path.lexists(path) else "missing"


def here(path: str) -> str:
    """The path on this machine, with our home for the one that it names."""
    return os.path.expanduser(places.portable(path))


def quoted(word: str) -> str:
    if word.startswith("~/") and word[2:]:
        return "~/" + shlex.quote(word[2:])
    return shlex.quote(word)
