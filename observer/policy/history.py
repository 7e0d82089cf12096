"""Apply a draft so that it can be undone, and undo it."""

import hashlib
import os
import time
from pathlib import Path

import msgspec
from msgspec import Struct

from observer import locations
from observer.errors import FAILED, Refusal
from observer.policy import editing, files
from observer.policy.editing import Change, Draft
from observer.policy.files import SettingsFile
from observer.policy.keys import Scope


class Applied(Struct):
    """One write of ours. It holds only what we added; the file as it was is in `backup`."""

    command: str
    path: str
    scope: Scope
    backup: str | None
    digests: tuple[str, str]
    changes: list[Change]


class Undo(Struct):
    """`content` is None when the file did not exist before."""

    record: Path
    applied: Applied
    file: SettingsFile
    data: editing.Data
    content: bytes | None


def _digest(content: bytes | None) -> str:
    return hashlib.sha256(content or b"").hexdigest()


def _directory() -> Path:
    return locations.state_dir() / "changes"


def apply(draft: Draft, command: str) -> Path | None:
    """Returns the backup."""
    file = editing.require_valid(draft.file)
    content = editing.render(draft.data, file.raw)
    backup = editing.back_up(file)
    digests = _digest(file.raw), _digest(content)
    applied = Applied(
        command, str(file.path), file.scope, str(backup) if backup else None, digests, draft.changes
    )
    locations.make_private(locations.state_dir())
    # The record comes first, so that no change can exist without one.
    record = locations.make_private(_directory()) / f"{_next_number():06}-{int(time.time())}.json"
    try:
        with open(os.open(record, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600), "wb") as stream:
            stream.write(msgspec.json.encode(applied))
        editing.replace(file, content)
    except (OSError, Refusal):
        record.unlink(missing_ok=True)
        raise
    return backup


def _records() -> list[Path]:
    return sorted(_directory().glob("[0-9]*-*.json"))


def _next_number() -> int:
    return max((int(record.name.partition("-")[0]) for record in _records()), default=0) + 1


def plan_undo() -> Undo:
    if not (records := _records()):
        raise Refusal("there is no change of ours to undo", FAILED)
    try:
        applied = msgspec.json.decode(records[-1].read_bytes(), type=Applied)
    except msgspec.DecodeError as error:
        backups = locations.claude_dir() / "backups"
        raise Refusal(f"{records[-1]} is damaged; backups are in {backups}", FAILED) from error
    file = editing.require_valid(files.load(Path(applied.path), applied.scope))
    data = editing.reverted(file.data, applied.changes)
    content = editing.render(data, file.raw) if data != file.data else file.raw
    if _digest(file.raw) == applied.digests[1]:
        # Nobody has edited it since, so it gets back its very bytes.
        original = files.load(Path(applied.backup), applied.scope).raw if applied.backup else None
        content = original if _digest(original) == applied.digests[0] else content
    return Undo(records[-1], applied, file, data, content)


def undo(plan: Undo) -> None:
    if plan.content != plan.file.raw:
        editing.back_up(plan.file)
        editing.replace(plan.file, plan.content)
    plan.record.unlink()
