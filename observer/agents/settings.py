"""Settings files, their entries, and what follows from them, whichever agent's they are."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from collectors.files import open_regular
from observer import locations
from observer.grants import domains

Data = dict[str, Any]
Scope = Literal["managed", "flag", "local", "project", "user", "rules"]

# In order of precedence. The user's files of `rules` lie beside their settings, and have no rank.
SCOPES: tuple[Scope, ...] = ("managed", "flag", "local", "project", "user")
# Those that a repository cannot bring along.
TRUSTED: tuple[Scope, ...] = ("managed", "flag", "user", "rules")
Platform = Literal["linux", "macos"]

KeyPath = tuple[str | int, ...]
# Names with dots between them, or a tuple where a name can have a dot of its own.
Key = str | tuple[str, ...]
MAX_SIZE = 8 << 20
# In the agent's own directory.
BACKUPS = "backups"


class Fault(Struct, frozen=True):
    """Something wrong with a file. With no `path`, the text itself is at fault."""

    message: str
    path: KeyPath = ()
    line: int | None = None
    tolerated: bool = False


MISSING: Any = object()


class SettingsFile(Struct, eq=False):
    """`unreadable` is the operating system's reason. `base` is what relative paths start from.

    `faults` cost the file, or a key of a managed one. What is `tolerated` costs only the value.
    A `forgiven` file is read as it would be once its faults are mended.
    """

    agent: str
    scope: Scope
    path: Path
    base: Path
    raw: bytes | None = None
    data: dict[str, Any] = {}
    faults: list[Fault] = []
    tolerated: list[Fault] = []
    unreadable: str | None = None
    forgiven: bool = False

    @property
    def name(self) -> str:
        return locations.abbreviate(self.path)

    @property
    def exists(self) -> bool:
        return self.raw is not None or bool(self.unreadable)

    @property
    def dropped(self) -> bool:
        """A managed file loses only the faulty keys, so that its policy still holds."""
        by_key = self.scope == "managed" or self.forgiven
        return any(not fault.path or not by_key for fault in self.faults)

    def emptied(self) -> "SettingsFile":
        """The same file, with nothing read from it."""
        return SettingsFile(self.agent, self.scope, self.path, self.base)

    def written(self, key: str) -> Any:
        """What the file says, or MISSING."""
        return lookup(self.data, key)


def read(file: SettingsFile, parse: Callable[[SettingsFile, bytes], SettingsFile]) -> SettingsFile:
    try:
        with open_regular(file.path) as stream:
            raw = stream.read(MAX_SIZE + 1)
    except (FileNotFoundError, NotADirectoryError):
        return file
    except OSError as error:
        file.unreadable = error.strerror
        return file
    if len(raw) > MAX_SIZE:
        file.unreadable = f"larger than {MAX_SIZE >> 20} MiB"
        return file
    return parse(file, raw)


def steps(key: Key) -> tuple[str, ...]:
    return tuple(key.split(".")) if isinstance(key, str) else key


def lookup(data: Any, key: Key) -> Any:
    for name in steps(key):
        if not isinstance(data, dict) or name not in data:
            return MISSING
        data = data[name]
    return data


def dotted(path: KeyPath) -> str:
    return ".".join(without_login(step) for step in path if isinstance(step, str))


def without_login(name: str) -> str:
    """A key can be a pasted address."""
    return re.sub(r"(?<=//)[^/]*@|^[^/:]*:[^/]*@", "...@", name) if "@" in name else name


def this_platform() -> Platform:
    return "macos" if sys.platform == "darwin" else "linux"


class Entry(Struct, frozen=True):
    """One value, and where it stands. A host that is a `glob` is read by `matches_glob`."""

    value: Any
    file: SettingsFile
    path: KeyPath
    glob: bool = False

    @property
    def key(self) -> str:
        return dotted(self.path)

    @property
    def written(self) -> Any:
        """What the file has there, where `value` has been derived from it."""
        value: Any = self.file.data
        for step in self.path:
            value = value[step]
        return value

    def with_value(self, value: Any) -> "Entry":
        return Entry(value, self.file, self.path, self.glob)


class Ruling(Struct, frozen=True):
    verdict: Literal["allow", "ask", "deny"]
    why: str
    entry: Entry | None = None


class HostList(list[Entry]):
    """Entries of a domain list, indexed so that a long one is no slower to search."""

    def __init__(self, entries: Iterable[Entry], denying: bool = False) -> None:
        super().__init__(entries)
        self._denying = denying
        self._by_name: dict[str | None, list[Entry]] = {}
        for entry in self:
            name = domains.split_entry(entry.value)[0].removesuffix(".")
            exact = "*" not in name and ":" not in name and "?" not in name
            self._by_name.setdefault(name if exact else None, []).append(entry)

    def all_matches(self, host: str, port: int | None) -> Iterator[Entry]:
        for entry in (*self._by_name.get(host, ()), *self._by_name.get(None, ())):
            if entry.glob:
                is_match = domains.matches_glob(entry.value, host)
            else:
                is_match = domains.matches(entry.value, host, port, self._denying)
            if is_match:
                yield entry

    def match(self, host: str, port: int | None) -> Entry | None:
        return next(self.all_matches(host, port), None)


class Standing(Struct, frozen=True):
    state: Literal["on", "off", "not configured", "unknown"]
    why: str | None = None
    entry: Entry | None = None


class Placement(Struct, frozen=True):
    """Whether a command would leave the sandbox, and the exclusions that it matches."""

    leaves: bool
    why: str
    entries: tuple[Entry, ...] = ()
