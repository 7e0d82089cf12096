"""Find and read settings files, and know which of them the client would drop."""

import json
import os
from pathlib import Path
from typing import Any, NoReturn

from msgspec import Struct

from collectors.files import open_regular
from observer import locations
from observer.agents.claude.keys import KEYS
from observer.agents.claude.measured import STRICTER
from observer.agents.claude.schema import faults_in
from observer.agents.claude.shapes import Fault, Scope
from observer.agents.claude.shapes import KeyPath as KeyPath

MAX_SIZE = 8 << 20
MISSING: Any = object()


class SettingsFile(Struct, eq=False):
    """`unreadable` is the operating system's reason. `base` is what relative paths start from.

    `faults` cost the file, or a key of a managed one. What is `tolerated` costs only the value.
    A `forgiven` file is read as it would be once its faults are mended.
    """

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

    def written(self, key: str) -> Any:
        """What the file says, or MISSING."""
        return lookup(self.data, key)

    def honoured(self, key: str) -> Any:
        """What the client takes from it, or MISSING."""
        value = self._taken(key)
        if value is MISSING or tuple(key.split(".")) not in self._spoilt:
            return value
        if self.scope != "managed" or key not in STRICTER or value is None:
            return MISSING
        return value == "true" if value in ("true", "false") else STRICTER[key]

    def items(self, key: str) -> list[tuple[int, Any]]:
        """What the client takes from a list. A faulty item does not cost the others."""
        value, path = self._taken(key), tuple(key.split("."))
        listed = enumerate(value if isinstance(value, list) else ())
        spoilt = self._spoilt
        return [(index, item) for index, item in listed if (*path, index) not in spoilt]

    @property
    def _spoilt(self) -> set[KeyPath]:
        """Each path that has a fault at it, or beneath it."""
        return {fault.path[: n + 1] for fault in self.faults for n in range(len(fault.path))}

    def _taken(self, key: str) -> Any:
        if self.dropped or (key in KEYS and self.scope not in KEYS[key].scopes):
            return MISSING
        return lookup(self.data, key)


def lookup(data: Any, key: str) -> Any:
    for name in key.split("."):
        if not isinstance(data, dict) or name not in data:
            return MISSING
        data = data[name]
    return data


def user_path() -> Path:
    return locations.claude_dir() / "settings.json"


def managed_paths() -> list[Path]:
    """In order of precedence: a later drop-in overrides an earlier one, and the main file."""
    directory = locations.managed_dir()
    main, folder = directory / "managed-settings.json", directory / "managed-settings.d"
    try:
        names = sorted(os.listdir(folder), reverse=True)
    except (FileNotFoundError, NotADirectoryError):
        names = []
    except OSError:
        # It then shows as a file that cannot be read, and not as no policy.
        return [folder, main]
    return [*(folder / n for n in names if n.endswith(".json") and not n.startswith(".")), main]


def scope_of(path: Path) -> Scope:
    """The scope that a file's name and place suggest."""
    path = path.absolute()
    if path.name == "managed-settings.json" or path.parent.name == "managed-settings.d":
        return "managed"
    if path.name == "settings.local.json":
        return "local"
    in_project = path.parent.name == ".claude" and path.parent != locations.claude_dir()
    return "project" if in_project and path.name == "settings.json" else "user"


def project_files(project: Path) -> list[SettingsFile]:
    directory = project / ".claude"
    found = [load(directory / "settings.local.json", "local", project)]
    if directory != locations.claude_dir():
        found.append(load(directory / "settings.json", "project", project))
    return found


def discover(project: Path | None) -> list[SettingsFile]:
    """Every file that a session in the project would read, in order of precedence."""
    files = [load(path, "managed") for path in managed_paths()]
    files += project_files(project) if project else []
    files.append(load(user_path(), "user"))
    return [file for file in files if file.exists]


def load(path: Path, scope: Scope, base: Path | None = None) -> SettingsFile:
    in_project = scope in ("local", "project") and path.parent.name == ".claude"
    file = SettingsFile(scope, path, base or (path.parent.parent if in_project else path.parent))
    try:
        with open_regular(path) as stream:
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


def parse(file: SettingsFile, raw: bytes) -> SettingsFile:
    file.raw = raw
    text = raw.decode("utf-8-sig", errors="replace")
    try:
        data = json.loads(text, parse_constant=_no_constant) if text.strip() else {}
    except json.JSONDecodeError as error:
        message = f"{_syntax_fault(error)} at column {error.colno}"
        file.faults = [Fault(message, line=error.lineno)]
    except (ValueError, RecursionError) as error:
        file.faults = [Fault(f"invalid JSON: {error}", line=1)]
    else:
        if isinstance(data, dict):
            found = list(faults_in(data))
            file.data = data
            file.faults = [fault for fault in found if not fault.tolerated]
            file.tolerated = [fault for fault in found if fault.tolerated]
        else:
            file.faults = [Fault("the top level must be an object", line=1)]
    return file


def _no_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not a JSON value")


def _syntax_fault(error: json.JSONDecodeError) -> str:
    before, after = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if "\0" in error.doc[:4]:
        return "invalid JSON: the file is UTF-16, and must be UTF-8,"
    if after.startswith(("//", "/*", "#")):
        return "invalid JSON: a comment"
    if (before.endswith(",") and after[:1] in ("}", "]")) or "trailing comma" in error.msg:
        return "invalid JSON: a trailing comma"
    return f"invalid JSON: {error.msg.removesuffix(' at').lower()}"


def dotted(path: KeyPath) -> str:
    return ".".join(step for step in path if isinstance(step, str))
