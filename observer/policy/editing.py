"""Change a settings file without ever leaving it in a state that the client would drop."""

import codecs
import copy
import difflib
import json
import os
import re
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from collectors.redact import HIDDEN, redact_command
from observer import locations
from observer.errors import FAILED, Refusal
from observer.policy import files
from observer.policy.files import MISSING, SettingsFile

Data = dict[str, Any]


class Change(Struct, frozen=True):
    """`create` makes an empty section or list, `set` a switch, and `add` an item of a list."""

    action: Literal["create", "set", "add"]
    key: str
    value: Any = None
    before: bool | None = None


class Draft:
    """A copy of a file's settings, and the changes made to it. It can only add and switch on."""

    def __init__(self, file: SettingsFile) -> None:
        self.file = file
        self.data: Data = copy.deepcopy(file.data)
        self.changes: list[Change] = []

    def get(self, key: str) -> Any:
        return files.lookup(self.data, key)

    def switch_on(self, key: str) -> None:
        if (before := self.get(key)) is not True:
            section, name = self._section(key)
            section[name] = True
            self.changes.append(Change("set", key, True, None if before is MISSING else before))

    def add(self, key: str, item: Any) -> None:
        items = self._ensure(key, [])
        if item not in items:
            items.append(item)
            self.changes.append(Change("add", key, item))

    def _section(self, key: str) -> tuple[Data, str]:
        parent, _, name = key.rpartition(".")
        return self._ensure(parent, {}) if parent else self.data, name

    def _ensure(self, key: str, empty: Any) -> Any:
        section, name = self._section(key)
        if name not in section:
            section[name] = empty
            self.changes.append(Change("create", key))
        return section[name]


def reverted(data: Data, changes: list[Change]) -> Data:
    """Take changes back, where what they made is still there."""
    data = copy.deepcopy(data)
    for change in reversed(changes):
        parent, _, name = change.key.rpartition(".")
        section = files.lookup(data, parent) if parent else data
        now = files.lookup(data, change.key)
        if change.action == "add" and isinstance(now, list) and change.value in now:
            now.remove(change.value)
        elif change.action == "set" and now is True and change.before is not None:
            section[name] = change.before
        elif (change.action == "set" and now is True) or (
            change.action == "create" and now in ([], {})
        ):
            del section[name]
    return data


def require_valid(file: SettingsFile) -> SettingsFile:
    if file.unreadable:
        raise Refusal(f"{file.path} cannot be read: {file.unreadable}", FAILED)
    for fault in file.faults:
        where = files.dotted(fault.path) or f"line {fault.line}"
        raise Refusal(
            f"{file.path} is invalid ({where}: {fault.message}), so Claude Code ignores it."
            " Nothing was changed; `observer doctor` shows each fault.",
            FAILED,
        )
    return file


def render(data: Data, like: bytes | None) -> bytes:
    """JSON with the indentation, line ends and byte-order mark that the file had."""
    like = like or b"{\n  }\n"
    indented = re.search(rb"\n([ \t]+)", like)
    try:
        like.decode()
        text = json.dumps(
            data,
            indent=indented[1].decode() if indented else 2,
            ensure_ascii=False,
            allow_nan=False,
        )
    except ValueError as error:
        raise Refusal(f"the file cannot be rewritten faithfully: {error}", FAILED) from error
    raw = text.encode(errors="backslashreplace") + (b"\n" if like.endswith(b"\n") else b"")
    raw = raw.replace(b"\n", b"\r\n") if b"\r\n" in like else raw
    return codecs.BOM_UTF8 + raw if like.startswith(codecs.BOM_UTF8) else raw


def diff(file: SettingsFile, after: Data) -> Iterator[str]:
    """Values that we do not touch are redacted: a line of context can hold a key."""
    old, new = (json.dumps(_veiled(data), indent=2).split("\n") for data in (file.data, after))
    return difflib.unified_diff(old, new, file.name, f"{file.name} (new)", n=2, lineterm="")


def _veiled(data: Data) -> Data:
    veiled = {
        key: value if key in ("sandbox", "permissions") else HIDDEN for key, value in data.items()
    }
    if isinstance(permissions := veiled.get("permissions"), dict):
        veiled["permissions"] = {
            key: [redact_command(str(rule)) for rule in rules] if isinstance(rules, list) else rules
            for key, rules in permissions.items()
        }
    return veiled


def replace(file: SettingsFile, content: bytes | None) -> None:
    """Write atomically, through a symlink, if the file is as it was read. None removes it."""
    target = Path(os.path.realpath(file.path))
    if content is None:
        _require_unchanged(file)
        target.unlink(missing_ok=True)
        return
    require_valid(files.parse(SettingsFile(file.scope, file.path, file.base), content))
    target.parent.mkdir(parents=True, exist_ok=True)
    descriptor, temporary = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name}.")
    try:
        with open(descriptor, "wb") as stream:
            stream.write(content)
            stream.flush()
            _copy_ownership(target, descriptor, file)
            os.fsync(descriptor)
        _require_unchanged(file)
        os.replace(temporary, target)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(temporary)


def _copy_ownership(target: Path, descriptor: int, file: SettingsFile) -> None:
    if file.raw is None:
        # A file for managed settings has to be readable by every user.
        os.fchmod(descriptor, 0o600 if file.scope == "user" else 0o644)
        return
    status = target.stat()
    with suppress(PermissionError):
        os.fchown(descriptor, status.st_uid, status.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(status.st_mode))


def _require_unchanged(file: SettingsFile) -> None:
    now = files.load(file.path, file.scope)
    if now.raw != file.raw or now.unreadable:
        raise Refusal(
            f"{file.path} changed meanwhile. Nothing was written: run this again.", FAILED
        )


def back_up(file: SettingsFile) -> Path | None:
    """Settings can hold keys, so the copy stays in the client's own directory and not in ours."""
    if file.raw is None:
        return None
    directory = locations.claude_dir() / "backups"
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    prefix = f"{file.path.name}.observer-{time.strftime('%Y%m%d-%H%M%S')}-"
    descriptor, name = tempfile.mkstemp(dir=directory, prefix=prefix)
    with open(descriptor, "wb") as stream:
        stream.write(file.raw)
        stream.flush()
        os.fsync(descriptor)
    return Path(name)
