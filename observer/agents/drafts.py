"""Draft a change to a settings file, and take one back, without touching the disk."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from observer.agents.settings import MISSING, Data, Key, SettingsFile, dotted, lookup, steps
from observer.errors import FAILED, Refusal


class Change(Struct, frozen=True):
    """`create` makes an empty section or list, `set` a value, and `add` an item of a list.

    `before` is what `set` replaced, or what `remove` took away.
    """

    action: Literal["create", "set", "add", "remove"]
    key: Key
    value: Any = None
    before: Any = None


class Draft:
    """A copy of a file's settings, and the changes made to it.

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

    def get(self, key: Key) -> Any:
        return lookup(self.data, key)

    def items(self, key: Key) -> list[Any]:
        return [] if self.get(key) is MISSING else list(self.get(key))

    def switch_on(self, key: Key) -> None:
        self.set(key, True)

    def set(self, key: Key, value: Any) -> None:
        if (before := self.get(key)) != value:
            section, name = self._section(key)
            section[name] = value
            self.changes.append(Change("set", key, value, None if before is MISSING else before))

    def remove(self, key: Key) -> None:
        section, name = self._section(key)
        self.changes.append(Change("remove", key, before=section.pop(name)))

    def add(self, key: Key, item: Any) -> None:
        items = self._ensure(key, [])
        if item not in items:
            items.append(item)
            self.changes.append(Change("add", key, item))

    def merge(self, key: Key, value: Any) -> None:
        """Add what is missing of a value, piece by piece, so that each can be taken back."""
        if isinstance(value, list):
            self._ensure(key, [])
            for item in value:
                self.add(key, item)
        elif isinstance(value, dict):
            self._ensure(key, {})
            for name, inner in value.items():
                self.merge(_key((*steps(key), name)), inner)
        elif self.get(key) is MISSING:
            self.set(key, value)

    def _section(self, key: Key) -> tuple[Data, str]:
        *parent, name = steps(key)
        return self._ensure(_key(parent), {}) if parent else self.data, name

    def _ensure(self, key: Key, empty: Any) -> Any:
        section, name = self._section(key)
        if name not in section:
            section[name] = empty
            self.changes.append(Change("create", key))
        return section[name]


def _key(names: Sequence[str]) -> Key:
    return tuple(names) if any("." in name for name in names) else ".".join(names)


def reverted(data: Data, changes: list[Change]) -> Data:
    """Take changes back, where what they made is still there."""
    data = copy.deepcopy(data)
    for change in reversed(changes):
        *parent, name = steps(change.key)
        section = lookup(data, tuple(parent))
        now = lookup(data, change.key)
        if change.action == "add" and isinstance(now, list) and change.value in now:
            now.remove(change.value)
        elif change.action == "create" and now in ([], {}):
            del section[name]
        elif change.action == "remove" and now is MISSING and isinstance(section, dict):
            section[name] = change.before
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
            f"{file.path} is invalid ({where}: {fault.message}), so the client cannot use it."
            " Nothing was changed; `observer doctor` shows each fault.",
            FAILED,
        )
    return file
