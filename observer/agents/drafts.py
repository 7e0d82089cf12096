"""Draft a change to a settings file, and take one back, without touching the disk."""

import copy
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from observer.agents.settings import MISSING, Data, SettingsFile, dotted, lookup
from observer.errors import FAILED, Refusal


class Change(Struct, frozen=True):
    """`create` makes an empty section or list, `set` a value, and `add` an item of a list."""

    action: Literal["create", "set", "add"]
    key: str
    value: Any = None
    before: bool | None = None


class Draft:
    """A copy of a file's settings, and the changes made to it. It can only add and switch on.

    Applying it also makes the `directories`, and puts each of `first_lines` at the top of its
    file. Undo takes those back, and deletes each `owned` directory with all that is in it.
    `private` directories and `generated` files are ours, and are brought up to date unasked.
    """

    def __init__(self, file: SettingsFile) -> None:
        self.file = file
        self.data: Data = copy.deepcopy(file.data)
        self.changes: list[Change] = []
        self.directories: list[Path] = []
        self.first_lines: dict[Path, str] = {}
        self.owned: list[Path] = []
        self.private: list[Path] = []
        self.generated: dict[Path, bytes] = {}

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to ask about, and so nothing to undo."""
        return not (self.changes or self.first_lines) and all(map(Path.is_dir, self.directories))

    def get(self, key: str) -> Any:
        return lookup(self.data, key)

    def items(self, key: str) -> list[Any]:
        return [] if self.get(key) is MISSING else list(self.get(key))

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

    def merge(self, key: str, value: Any) -> None:
        """Add what is missing of a value, piece by piece, so that each can be taken back."""
        if isinstance(value, list):
            self._ensure(key, [])
            for item in value:
                self.add(key, item)
        elif isinstance(value, dict) and not any("." in name for name in value):
            self._ensure(key, {})
            for name, inner in value.items():
                self.merge(f"{key}.{name}", inner)
        elif self.get(key) is MISSING:
            section, name = self._section(key)
            section[name] = value
            self.changes.append(Change("set", key, value))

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
        section = lookup(data, parent) if parent else data
        now = lookup(data, change.key)
        if change.action == "add" and isinstance(now, list) and change.value in now:
            now.remove(change.value)
        elif change.action == "create" and now in ([], {}):
            del section[name]
        elif change.action == "set" and now == change.value:
            if change.before is None:
                del section[name]
            else:
                section[name] = change.before
    return data


def require_valid(file: SettingsFile) -> SettingsFile:
    if file.unreadable:
        raise Refusal(f"{file.path} cannot be read: {file.unreadable}", FAILED)
    for fault in file.faults:
        where = dotted(fault.path) or f"line {fault.line}"
        raise Refusal(
            f"{file.path} is invalid ({where}: {fault.message}), so the client ignores it."
            " Nothing was changed; `observer doctor` shows each fault.",
            FAILED,
        )
    return file
