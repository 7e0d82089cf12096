"""Apply a draft so that it can be undone, and undo it."""

import hashlib
import time
from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct, structs

from observer import locations
from observer.agents import drafts, registry
from observer.agents.drafts import Change, Draft
from observer.agents.interface import Agent
from observer.agents.settings import Data, Scope, SettingsFile, steps
from observer.changes import belongings, trees, writing
from observer.errors import FAILED, Refusal


class Applied(Struct):
    """One write of ours. It holds only what we added; the file as it was is in `backup`.

    `profile` is the client's config directory. Records of the first release have none.
    `directories` are those that it made. `owned` and `first_lines` are as in a draft.
    """

    command: str
    path: str
    scope: Scope
    backup: str | None
    digests: tuple[str, str]
    changes: list[Change]
    profile: str | None = None
    directories: list[str] = []
    owned: list[str] = []
    first_lines: dict[str, str] = {}
    agent: str = registry.DEFAULT

    @property
    def owner(self) -> Path | None:
        """The profile under which it was made, if that can be told."""
        if self.profile:
            return Path(self.profile)
        if self.scope == "user":
            return Path(self.path).parent
        return Path(self.backup).parents[1] if self.backup else None


class Undo(Struct):
    """`content` is None when the file did not exist before."""

    record: Path
    applied: Applied
    file: SettingsFile
    data: Data
    content: bytes | None


def _digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def _directory() -> Path:
    return locations.state_dir() / "changes"


def apply(draft: Draft, command: str) -> Path | None:
    """Returns the backup."""
    agent = registry.get(draft.file.agent)
    file, data = _up_to_date(agent, draft)
    content = agent.text.render(data, file.raw) if draft.changes else file.raw
    with writing.all_or_nothing(file) as litter:
        made = belongings.missing_directories(draft)
        belongings.make(draft, litter)
        backup = writing.back_up(file, litter) if draft.changes else None
        applied = Applied(
            command,
            str(file.path),
            file.scope,
            str(backup) if backup else None,
            (_digest(file.raw), _digest(content)),
            draft.changes,
            str(agent.profile().directory),
            list(map(str, made)),
            list(map(str, draft.owned)),
            {str(path): line for path, line in draft.first_lines.items()},
            agent.name,
        )
        for directory in (locations.state_dir(), _directory()):
            writing.make_directory(directory, litter, 0o700)
            locations.make_private(directory)
        # The record comes first, so that no change can exist without one.
        record = _directory() / f"{_next_number():06}-{int(time.time())}.json"
        writing.create(record, msgspec.json.encode(applied), litter)
        for path, line in draft.first_lines.items():
            belongings.add_first_line(path, line)
            litter.callback(belongings.remove_line, path, line)
        if draft.changes:
            writing.replace(file, content, litter)
    return backup


def _up_to_date(agent: Agent, draft: Draft) -> tuple[SettingsFile, Data]:
    """The agent may have written keys of its own while we asked. Any other edit stops the write."""
    old = drafts.require_valid(draft.file)
    now = agent.files.load(old.path, old.scope) if agent.writes_own_settings else old
    touched = {steps(change.key)[0] for change in draft.changes}
    if now.raw == old.raw or now.faults or now.unreadable:
        return old, draft.data
    is_same = _sandbox(agent, old, now.data) == _sandbox(agent, old, old.data)
    if not is_same or any(now.data.get(name) != old.data.get(name) for name in touched):
        return old, draft.data
    return now, now.data | {name: value for name, value in draft.data.items() if name in touched}


def all_records() -> list[Path]:
    return sorted(_directory().glob("[0-9]*-*.json"))


def _next_number() -> int:
    return max((int(record.name.partition("-")[0]) for record in all_records()), default=0) + 1


def read_record(agent: Agent, record: Path) -> Applied:
    try:
        return msgspec.json.decode(record.read_bytes(), type=Applied)
    except msgspec.DecodeError as error:
        backups = writing.backups_of(agent)
        raise Refusal(f"{record} is damaged; backups are in {backups}", FAILED) from error


def _is_of(agent: Agent, applied: Applied) -> bool:
    here = agent.profile().directory.resolve()
    return applied.agent == agent.name and (not applied.owner or applied.owner.resolve() == here)


def last_changed() -> Agent:
    """The agent whose present profile has the latest change, or else the default one."""
    for record in reversed(all_records()):
        applied = read_record(registry.get(), record)
        for agent in registry.every():
            if _is_of(agent, applied):
                return agent
    return registry.get()


def _first_of_this_profile(agent: Agent, records: Iterable[Path]) -> tuple[Path, Applied]:
    """Profiles share one state directory."""
    others: list[Path] = []
    for record in records:
        applied = read_record(agent, record)
        if _is_of(agent, applied):
            return record, applied
        if applied.agent == agent.name and applied.owner:
            others.append(applied.owner)
    message = "there is no change of ours to undo"
    if others:
        variable = agent.profile().variable
        message += f" in this profile; the last was made with {variable}={others[0]}"
    raise Refusal(message, FAILED)


def plan_undo(agent: Agent) -> Undo:
    record, applied = _first_of_this_profile(agent, reversed(all_records()))
    file = drafts.require_valid(agent.files.load(Path(applied.path), applied.scope))
    data = drafts.reverted(file.data, applied.changes)
    if _made_the_sandbox_block(agent, applied, file):
        data.pop("sandbox", None)
    original = file.emptied()
    if applied.backup:
        original = agent.files.load(Path(applied.backup), applied.scope)
    if _sandbox(agent, file, data) != _sandbox(agent, file, original.data):
        data = agent.stages.undone(file, data)
    content = agent.text.render(data, file.raw) if data != file.data else file.raw
    if _digest(file.raw) == applied.digests[1]:
        # Nobody has edited it since, so it gets back its very bytes.
        content = original.raw if _digest(original.raw) == applied.digests[0] else content
    return Undo(record, applied, file, data, content)


def _sandbox(agent: Agent, file: SettingsFile, data: Data) -> Data:
    return agent.stages.sandbox_of(Draft(structs.replace(file, data=data)))


def _made_the_sandbox_block(agent: Agent, applied: Applied, file: SettingsFile) -> bool:
    """The first release recorded only a part of the block that it copied into a new file."""
    if applied.profile or applied.backup:
        return False
    block = {"sandbox": file.data.get("sandbox")}
    return _digest(agent.text.render(block, None)) == applied.digests[1]


def undo(plan: Undo) -> None:
    if plan.content != plan.file.raw:
        with writing.all_or_nothing(plan.file) as litter:
            writing.back_up(plan.file, litter)
            writing.replace(plan.file, plan.content, litter)
    for path, line in plan.applied.first_lines.items():
        belongings.remove_line(Path(path), line)
    for path in plan.applied.owned:
        trees.remove(Path(path))
    for path in reversed(plan.applied.directories):
        writing.remove_if_empty(Path(path))
    plan.record.unlink()
