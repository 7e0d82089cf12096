"""Find and read Codex's configuration and rules."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from collectors.files import open_regular
from observer.agents.codex import keys, profile, rules, schema
from observer.agents.settings import Data, Fault, Scope, SettingsFile, read

CONFIG, MANAGED, REQUIREMENTS = "config.toml", "managed_config.toml", "requirements.toml"
SUFFIXES: Sequence[str] = (".toml", ".rules")


def user_path() -> Path:
    return profile.directory() / CONFIG


def is_rules(file: SettingsFile) -> bool:
    return file.path.suffix == ".rules"


def is_requirements(file: SettingsFile) -> bool:
    """A managed file of any other name is a draft of one, and so is a file with its table."""
    if file.path.name in (CONFIG, MANAGED) or is_rules(file):
        return False
    return file.scope == "managed" or keys.REQUIRED in file.data


def scope_of(path: Path) -> Scope:
    """The scope that a file's name and place suggest."""
    path = path.absolute()
    if path.name in (MANAGED, REQUIREMENTS) or path.is_relative_to(profile.managed_dir()):
        return "managed"
    if _project_above(path):
        return "project"
    return "rules" if path.suffix == ".rules" else "user"


def _project_above(path: Path) -> Path | None:
    holder = path.parent.parent if path.suffix == ".rules" else path.parent
    users = map(os.path.realpath, (profile.directory(), Path.home() / ".codex"))
    is_users = os.path.realpath(holder) in users
    return holder.parent if holder.name == ".codex" and not is_users else None


def project_of(file: SettingsFile) -> str | None:
    project = _project_above(file.path) if file.scope == "project" else None
    return str(project) if project else None


def discover(project: Path | None) -> list[SettingsFile]:
    """Every file that a session in the project would read."""
    managed = profile.managed_dir()
    files = [load(managed / name, "managed") for name in (REQUIREMENTS, MANAGED, CONFIG)]
    files += _rules_in(managed, "managed")
    files += project_files(project) if project else []
    files += [load(user_path(), "user"), *_rules_in(profile.directory(), "rules")]
    return [file for file in files if file.exists]


def project_files(project: Path) -> list[SettingsFile]:
    """Those from the directory up to its repository's top, where the user trusts them."""
    found = []
    for directory in _up_to_repository(project):
        holder = directory / ".codex"
        if os.path.isdir(holder) and _project_above(holder / CONFIG):
            others = [load(profile.managed_dir() / name, "managed") for name in (MANAGED, CONFIG)]
            if is_trusted(directory, [load(user_path(), "user"), *others]):
                found += [load(holder / CONFIG, "project"), *_rules_in(holder, "project")]
    return found


def named_profiles() -> list[SettingsFile]:
    """Those that `--profile NAME` lays over user settings."""
    return [load(path, "flag") for path in sorted(profile.directory().glob(f"*.{CONFIG}"))]


def _up_to_repository(directory: Path) -> list[Path]:
    way = [directory, *directory.parents]
    top = next((n for n, step in enumerate(way) if os.path.lexists(step / ".git")), 0)
    return way[: top + 1]


def is_trusted(directory: Path, files: Iterable[SettingsFile]) -> bool:
    """The directory's own entry decides, and else that of its repository. No other does."""
    top = _up_to_repository(directory)[-1]
    tables = [f.data.get("projects", {}) for f in files if f.scope != "project" and not f.faults]
    for place in (directory, top, _main_checkout(top)):
        for name in (str(place), os.path.realpath(place)):
            levels = (table.get(name, {}).get("trust_level") for table in tables)
            if level := next(filter(None, levels), None):
                return bool(level == "trusted")
    return False


def _main_checkout(top: Path) -> Path:
    with suppress(OSError), open_regular(top / ".git") as file:
        if match := re.match(rb"gitdir: ([^\0\n]*)/\.git/worktrees/", file.read(4096)):
            return top / os.fsdecode(match[1])
    return top


def _rules_in(directory: Path, scope: Scope) -> list[SettingsFile]:
    folder = directory / "rules"
    try:
        names = sorted(os.listdir(folder))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        return [SettingsFile(profile.NAME, scope, folder, directory, unreadable=error.strerror)]
    return [load(folder / name, scope) for name in names if name.endswith(".rules")]


def load(path: Path, scope: Scope) -> SettingsFile:
    return read(SettingsFile(profile.NAME, scope, path, path.parent), parse)


def parse(file: SettingsFile, raw: bytes) -> SettingsFile:
    file.raw = raw
    try:
        if is_rules(file):
            file.data, found = rules.parse(raw.decode())
        else:
            file.data = from_toml(raw.decode("utf-8-sig"))
            found = list(schema.faults_in(file.data, is_requirements(file)))
    except UnicodeDecodeError:
        found = [Fault("it is not UTF-8", line=1)]
    except (ValueError, RecursionError) as error:
        # The parser's own message can quote the file.
        line = re.search(r"\(at line (\d+)", str(error))
        found = [Fault("invalid TOML", line=int(line[1]) if line else raw.count(b"\n") or 1)]
    file.faults = [fault for fault in found if not fault.tolerated]
    file.tolerated = [fault for fault in found if fault.tolerated]
    return file


def from_toml(text: str) -> Data:
    import tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Codex takes TOML 1.1, in which an inline table can span lines.
        import tomlkit

        with suppress(tomlkit.exceptions.TOMLKitError):
            return tomlkit.parse(text).unwrap()
        raise
