"""Find and read settings files, and know which of them the client would drop."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from observer.agents.claude import profile
from observer.agents.claude.keys import KEYS
from observer.agents.claude.measured import STRICTER
from observer.agents.claude.profile import managed_paths
from observer.agents.claude.profile import user_path as user_path
from observer.agents.claude.schema import faults_in
from observer.agents.settings import (
    MISSING,
    Fault,
    KeyPath,
    Scope,
    SettingsFile,
    lookup,
    read,
)

SUFFIXES: Sequence[str] = (".json",)


def scope_of(path: Path) -> Scope:
    """The scope that a file's name and place suggest."""
    path = path.absolute()
    if path.name == "managed-settings.json" or path.parent.name == "managed-settings.d":
        return "managed"
    if path.name == "settings.local.json":
        return "local"
    in_project = path.parent.name == ".claude" and path.parent != profile.directory()
    return "project" if in_project and path.name == "settings.json" else "user"


def project_files(project: Path) -> list[SettingsFile]:
    directory = project / ".claude"
    found = [load(directory / "settings.local.json", "local", project)]
    if directory != profile.directory():
        found.append(load(directory / "settings.json", "project", project))
    return found


def project_of(file: SettingsFile) -> str | None:
    return str(file.base) if _is_in_project(file.path, file.scope) else None


def _is_in_project(path: Path, scope: Scope) -> bool:
    return scope in ("local", "project") and path.parent.name == ".claude"


def discover(project: Path | None) -> list[SettingsFile]:
    """Every file that a session in the project would read, in order of precedence."""
    files = [load(path, "managed") for path in managed_paths()]
    files += project_files(project) if project else []
    files.append(load(user_path(), "user"))
    return [file for file in files if file.exists]


def load(path: Path, scope: Scope, base: Path | None = None) -> SettingsFile:
    in_project = _is_in_project(path, scope)
    file = SettingsFile(
        profile.NAME, scope, path, base or (path.parent.parent if in_project else path.parent)
    )
    return read(file, parse)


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


def honoured(file: SettingsFile, key: str) -> Any:
    """What the client takes from it, or MISSING."""
    value = _taken(file, key)
    if value is MISSING or tuple(key.split(".")) not in _spoilt(file):
        return value
    if file.scope != "managed" or key not in STRICTER or value is None:
        return MISSING
    return value == "true" if value in ("true", "false") else STRICTER[key]


def items(file: SettingsFile, key: str) -> list[tuple[int, Any]]:
    """What the client takes from a list. A faulty item does not cost the others."""
    value, path = _taken(file, key), tuple(key.split("."))
    listed = enumerate(value if isinstance(value, list) else ())
    spoilt = _spoilt(file)
    return [(index, item) for index, item in listed if (*path, index) not in spoilt]


def _spoilt(file: SettingsFile) -> set[KeyPath]:
    """Each path that has a fault at it, or beneath it."""
    return {fault.path[: n + 1] for fault in file.faults for n in range(len(fault.path))}


def _taken(file: SettingsFile, key: str) -> Any:
    if file.dropped or (key in KEYS and file.scope not in KEYS[key].scopes):
        return MISSING
    return lookup(file.data, key)
