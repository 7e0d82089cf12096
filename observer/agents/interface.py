"""What observer needs of an agent. A module with the right functions is each of its parts."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

from collectors.source import AgentSource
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
from observer.grants.types import Grant, Profile, Switch

if TYPE_CHECKING:
    from collectors.shell import Part
    from observer.agents.drafts import Draft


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
    def offline(self) -> bool: ...
    @property
    def has_proxy(self) -> bool: ...
    @property
    def read_only(self) -> bool: ...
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

    def frees_approved(self) -> bool:
        """Whether a command that the user approves gets past the proxy."""

    def judge_tool(self, path: str, writing: bool) -> tuple[str, Ruling] | None:
        """The agent's own tool for that, if it is outside the sandbox, and the ruling on it."""

    def credential_paths(self) -> dict[str, bool]:
        """Each credential file that is denied or masked, and whether it is masked."""

    def replacing(self, file: SettingsFile) -> Policy:
        """This policy, with a file in place of the one that it would be installed as."""


class Files(Protocol):
    SUFFIXES: Sequence[str]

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

    def united(self, settings: Sequence[str]) -> str:
        """Several texts to paste, as one."""

    def rewriting_loses(self, raw: bytes) -> str | None:
        """Why `render` could not keep all that the text has."""


class Grants(Protocol):
    def key_of(self, kind: type | Switch) -> str:
        """What messages call the setting. It is empty where the agent has none."""

    def setting_of(self, grant: Grant, files: list[SettingsFile]) -> str | None:
        """Text to paste into user settings, if one paste is enough."""

    def add(self, draft: Draft, grant: Grant) -> str | None:
        """Returns a caution, if the setting opens more than the grant names."""

    def obstacles(self, files: list[SettingsFile], grant: Grant | None) -> Iterator[str]:
        """Reasons not to add a grant to user settings, or with None, to change them at all."""


class Modes(Protocol):
    """What the permission modes do about a host that no rule names.

    `NAMES` are the agent's own modes and entry points. Any other name may be a user's word.
    """

    NAMES: frozenset[str]

    def is_offline(self, mode: str | None) -> bool: ...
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


class Briefing(Struct, frozen=True):
    """What `init` says of stage 1. `opens` is what commands could not do before it.

    `obstacles` keep the sandbox, or our set-up of it, from working. `capture` is laid out in lines.
    """

    opens: Sequence[str]
    provisions: Sequence[str]
    breakage: Sequence[str]
    obstacles: Sequence[str]
    restart: str
    capture: Sequence[str]


class Tooling(Protocol):
    """For an agent that can give sandboxed commands, and no others, caches and variables."""

    def hide(self, draft: Draft, path: str) -> None: ...

    def wire(self, draft: Draft, wiring: Wiring) -> str | None:
        """Returns what the user has to do by hand, if the agent's settings stand in the way."""


class Stages(Protocol):
    """A `sandbox` is the part of a file's settings that is about the sandbox."""

    CARVE_OUTS: Sequence[str]

    def stage_one(self, file: SettingsFile, carve_outs: bool) -> Draft: ...
    def briefing(self, draft: Draft) -> Briefing: ...
    def stage_two(self, file: SettingsFile, entries: Iterable[str]) -> Draft: ...
    def sandbox_of(self, draft: Draft) -> Data: ...
    def allowlist_of(self, sandbox: Data) -> Data: ...
    def suggestions(self, files: list[SettingsFile]) -> list[str]: ...

    def undone(self, file: SettingsFile, data: Data) -> Data:
        """`data` is the file less a change of ours, and with later edits that may rely on it."""

    def openings(self, file: SettingsFile, data: Data) -> Iterable[str]:
        """Sentences on what `data` opens in place of the file, where a diff would not tell."""

    def refusals(self, files: list[SettingsFile], draft: Draft, to_user: bool) -> Iterator[str]:
        """Reasons not to write stage 2, which no option overrides."""


class Words(Struct, frozen=True):
    """What messages call the agent and its keys, and two settings to paste, if it has them.

    `invalid` is what follows from a faulty file. An agent with a `last_resort` is offered that, and
    never an exclusion.
    """

    title: str
    hides: str
    deny_write: str
    invalid: str
    temporary: str
    how_to_capture: str
    fail_closed: str = ""
    forbid_retries: str = ""
    last_resort: str = ""
    # What the agent calls each way out of its sandbox, where that is not our word.
    escapes: dict[str, str] = {}
    # What the agent's own telemetry calls a session and a tool call.
    telemetry_keys: tuple[str, ...] = ()


class Agent(Struct, frozen=True):
    """`name` is also that of its source and of its program. `paths` are for `observer config`.

    Stage 1 opens the network of one that `starts_offline`, so `init` takes it only by name.
    """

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
    tooling: Tooling | None = None
    starts_offline: bool = False
    writes_own_settings: bool = False
    proxies_loopback: bool = False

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
