"""What observer needs of an agent. A module with the right functions is each of its parts."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from collectors.shell import Part
from collectors.source import AgentSource
from observer.agents.drafts import Draft
from observer.agents.settings import (
    Data,
    Entry,
    HostList,
    KeyPath,
    Placement,
    Platform,
    Ruling,
    Scope,
    SettingsFile,
    Standing,
)
from observer.grants.places import Profile
from observer.grants.types import Grant, Switch


class Policy(Hashable, Protocol):
    """What some settings files come to. `switch` is the entry that decides `enabled`.

    `listed_hosts` has every allowing entry, and `allowed_hosts` those whose scope counts.
    """

    files: list[SettingsFile]

    @property
    def switch(self) -> Entry | None: ...
    @property
    def enabled(self) -> bool: ...
    @property
    def strict(self) -> bool: ...
    @property
    def managed_only(self) -> bool: ...
    @property
    def allows_retries(self) -> bool: ...
    @property
    def listed_hosts(self) -> HostList: ...
    @property
    def allowed_hosts(self) -> HostList: ...
    @property
    def denied_hosts(self) -> HostList: ...
    @property
    def exclusions(self) -> list[Entry]: ...
    @property
    def denied_commands(self) -> list[str]: ...
    def standing(self) -> Standing: ...
    def judge_host(self, host: str, port: int | None) -> Ruling: ...
    def judge_path(self, path: str, writing: bool) -> Ruling: ...
    def judge_part(self, part: Part, sandboxed: bool) -> Ruling: ...
    def place(self, command: str) -> Placement: ...
    def can_match(self, exclusion: Entry) -> bool: ...

    def judge_tool(self, path: str, writing: bool) -> tuple[str, Ruling]:
        """The agent's own tool for that, which is outside the sandbox, and the ruling on it."""

    def credential_paths(self) -> dict[str, bool]:
        """Each credential file that is denied or masked, and whether it is masked."""

    def replacing(self, file: SettingsFile) -> "Policy":
        """This policy, with a file in place of the one that it would be installed as."""


class Files(Protocol):
    def user_path(self) -> Path: ...
    def scope_of(self, path: Path) -> Scope: ...
    def load(self, path: Path, scope: Scope) -> SettingsFile: ...
    def parse(self, file: SettingsFile, raw: bytes) -> SettingsFile: ...
    def discover(self, project: Path | None) -> list[SettingsFile]: ...
    def project_files(self, project: Path) -> list[SettingsFile]: ...

    def project_of(self, file: SettingsFile) -> str | None:
        """The one project that reads a file where it lies, if there is one."""


class Text(Protocol):
    def render(self, data: Data, like: bytes | None) -> bytes: ...
    def redacted(self, data: Data) -> list[str]: ...
    def line_of(self, raw: bytes, path: KeyPath) -> int | None: ...

    def rewriting_loses(self, raw: bytes) -> str | None:
        """Why `render` could not keep all that the text has."""


class Grants(Protocol):
    def key_of(self, kind: type | Switch) -> str: ...

    def setting_of(self, grant: Grant) -> str:
        """Text to paste into a settings file."""

    def obstacles(self, files: list[SettingsFile], grant: Grant | None) -> Iterator[str]:
        """Reasons not to add a grant to user settings, or with None, to change them at all."""


class Modes(Protocol):
    """What the permission modes do about a host that no rule names."""

    def records_approvals(self, mode: str, entrypoint: str | None) -> bool: ...
    def may_approve_unseen(self, mode: str | None, entrypoint: str | None) -> bool: ...
    def allows_unlisted(self, mode: str | None) -> bool: ...

    def cure(self, entrypoint: str | None) -> str:
        """How to capture the verdicts of sessions that are started that way."""


class Outputs(Protocol):
    """Stage 2 in another file than user settings. `is_wanted` picks the allowlist's entries."""

    def draft(self, file: SettingsFile, user: Draft, is_wanted: Callable[[str], bool]) -> Draft: ...

    def managed(self, file: SettingsFile, entries: Iterable[str]) -> Draft:
        """Stage 2 for a team, with nothing of this user's. It may refuse."""

    def cautions(self, file: SettingsFile, in_force: list[SettingsFile]) -> Iterator[str]:
        """What the client would ignore of the file."""


class Wiring(Struct, frozen=True):
    """The shell runs `line` ahead of each command, and `file` holds just that line.

    `refresh` is a command to run before that, outside the sandbox. Commands may write in
    `writable`, and must not in `protected`.
    """

    line: str
    file: Path
    refresh: str
    writable: Path
    protected: Path


class Stages(Protocol):
    """A `sandbox` is the part of a file's settings that is about the sandbox."""

    CARVE_OUTS: Sequence[str]
    BREAKAGE: Sequence[str]

    def stage_one(self, file: SettingsFile, carve_outs: bool) -> Draft: ...
    def stage_two(self, file: SettingsFile, entries: Iterable[str]) -> Draft: ...
    def sandbox_of(self, draft: Draft) -> Data: ...
    def allowlist_of(self, sandbox: Data) -> Data: ...
    def suggestions(self, files: list[SettingsFile]) -> list[str]: ...

    def hide(self, draft: Draft, path: str) -> None: ...

    def wire(self, draft: Draft, wiring: Wiring) -> str | None:
        """Returns what the user has to do by hand, if the agent's settings stand in the way."""

    def obstacle(self, files: list[SettingsFile]) -> str | None:
        """Why the sandbox cannot start on this machine, found by starting one."""

    def refusals(self, files: list[SettingsFile], draft: Draft, to_user: bool) -> Iterator[str]:
        """Reasons not to write stage 2, which no option overrides."""


class Words(Struct, frozen=True):
    """What messages call the agent and two of its keys, and two settings to paste."""

    title: str
    deny_read: str
    deny_write: str
    fail_closed: str
    forbid_retries: str
    # What the agent calls each way out of its sandbox, where that is not our word.
    escapes: dict[str, str] = {}


class Agent(Struct, frozen=True):
    """`name` is also that of its source and of its program. `paths` are for `observer config`."""

    name: str
    words: Words
    profile: Callable[[], Profile]
    paths: Callable[[], dict[str, Path]]
    source: Callable[[], AgentSource]
    policy: Callable[[Iterable[SettingsFile], Path | None, Platform | None], Policy]
    files: Files
    text: Text
    grants: Grants
    modes: Modes
    outputs: Outputs
    stages: Stages

    def policy_in(self, project: Path | None) -> Policy:
        return self.policy(self.files.discover(project), project, None)

    def policy_of(self, file: SettingsFile) -> Policy:
        return self.policy([file], None, None)


class Policies(dict[str | None, Policy]):
    """An agent's policy of today for each project, read when it is first asked for.

    A `fixed` one holds for every project, and then no file is read.
    """

    def __init__(self, agent: Agent, fixed: Policy | None = None) -> None:
        self.agent, self.fixed = agent, fixed

    def __missing__(self, project: str | None) -> Policy:
        if self.fixed:
            return self.fixed
        if project is None:
            self[project] = self.agent.policy_in(None)
        elif "\0" in project:
            self[project] = self[None]
        else:
            own = [file for file in self.agent.files.project_files(Path(project)) if file.exists]
            self[project] = self.agent.policy([*self[None].files, *own], Path(project), None)
        return self[project]
