"""What a question is about."""

import os
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from collectors.paths import is_under
from collectors.records import Unobservable
from observer.config import Config
from observer.store.snapshots import Need
from observer.window import Window


class Scope(Struct, frozen=True):
    """A session (by the start of its id), or a project and what is in it."""

    session: str | None = None
    project: str | None = None
    subagents: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        """The ids of OTLP records are made from this, so it has only what was asked."""
        return f"Scope(session={self.session!r}, project={self.project!r})"

    def __str__(self) -> str:
        options = {"--session": self.session, "--project": self.project}
        return " ".join(f"{name} {value}" for name, value in options.items() if value)

    def includes(self, session: str | None, project: str | None) -> bool:
        if not ((session or "").startswith(self.session or "") or session in self.subagents):
            return False
        return not self.project or _is_within(project or "", self.project)


@lru_cache(maxsize=4096)
def _is_within(project: str, wanted: str) -> bool:
    if not wanted.startswith("/"):
        return f"/{wanted}/" in f"{project}/"
    if not project.startswith("/") or "\0" in project:
        return False
    return is_under(project, wanted) or is_under(*map(os.path.realpath, (project, wanted)))


ANYWHERE = Scope()


class Request(Struct, frozen=True):
    """With no `sources`, it is about all that the machine has. `files` are saved evidence.

    `after` narrows it to what was stored after the sighting with that id. `resting` sources
    are not read this time, and are taken to be as they were. Only what it has `need` of is copied.
    """

    config: Config
    window: Window
    sources: Sequence[str] = ()
    files: Sequence[str] = ()
    scope: Scope = ANYWHERE
    rely_on_daemon: bool = False
    after: int | None = None
    resting: dict[str, Unobservable | None] = {}
    need: Need = "everything"
    has_bundles: bool = False
