"""Write a settings file whole or not at all, and change nothing about it but its content."""

import os
import shutil
import stat
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from observer.agents import registry
from observer.agents.drafts import require_valid
from observer.agents.interface import Agent
from observer.agents.settings import BACKUPS, SettingsFile
from observer.errors import FAILED, Refusal, describe


@contextmanager
def all_or_nothing(file: SettingsFile) -> Iterator[ExitStack]:
    """Gives a stack for what has to be cleared away if the write fails."""
    try:
        with ExitStack() as litter:
            yield litter
            litter.pop_all()
    except OSError as error:
        message = f"{file.name} was not changed: {describe(error)}"
        raise Refusal(message, FAILED) from error


def require_writable(file: SettingsFile) -> None:
    """A rename would get past a lock and split a link, so those are looked for first."""
    if file.raw is None:
        return
    with all_or_nothing(file):
        obstacle = _lock(file.path) or registry.get(file.agent).text.rewriting_loses(file.raw)
    if obstacle:
        raise Refusal(f"{file.name} was not changed: {obstacle}.", FAILED)


def _lock(path: Path) -> str | None:
    status = path.stat()
    if os.geteuid() not in (0, status.st_uid):
        return "it belongs to another user. Run this as its owner"
    if not status.st_mode & stat.S_IWUSR or not os.access(path, os.W_OK):
        return "it is read-only. Make it writable, or change it where it comes from"
    if status.st_nlink > 1:
        return "it is a hard link, which a write would split. Use a symbolic link"
    return None


def make_directory(directory: Path, litter: ExitStack, mode: int = 0o777) -> None:
    if directory.is_dir():
        return
    make_directory(directory.parent, litter)
    directory.mkdir(mode, exist_ok=True)
    litter.callback(remove_if_empty, directory)


def remove_if_empty(directory: Path) -> None:
    with suppress(OSError):
        directory.rmdir()


def create(path: Path, content: bytes, litter: ExitStack) -> None:
    """A new file that only its owner can read."""
    descriptor = os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600)
    litter.callback(path.unlink, missing_ok=True)
    _fill(descriptor, content)


def _temporary(directory: Path, prefix: str, content: bytes, litter: ExitStack) -> Path:
    descriptor, name = tempfile.mkstemp(dir=directory, prefix=prefix)
    litter.callback(Path(name).unlink, missing_ok=True)
    _fill(descriptor, content)
    return Path(name)


def put(path: Path, content: bytes) -> None:
    """Replace a file atomically. It keeps its mode, and a new one is private."""
    with ExitStack() as litter:
        temporary = _temporary(path.parent, f".{path.name}.", content, litter)
        with suppress(FileNotFoundError):
            shutil.copymode(path, temporary)
        os.replace(temporary, path)


def _fill(descriptor: int, content: bytes) -> None:
    with open(descriptor, "wb") as stream:
        stream.write(content)
        stream.flush()
        os.fsync(descriptor)


def backups_of(agent: Agent) -> Path:
    return agent.profile().directory / BACKUPS


def back_up(file: SettingsFile, litter: ExitStack) -> Path | None:
    """Settings can hold keys, so the copy stays in the client's own directory and not in ours."""
    if file.raw is None:
        return None
    directory = backups_of(registry.get(file.agent))
    make_directory(directory, litter, 0o700)
    prefix = f"{file.path.name}.observer-{time.strftime('%Y%m%d-%H%M%S')}-"
    return _temporary(directory, prefix, file.raw, litter)


def replace(file: SettingsFile, content: bytes | None, litter: ExitStack) -> None:
    """Write atomically, through a symlink, if the file is as it was read. None removes it."""
    target = Path(os.path.realpath(file.path))
    if content is None:
        _require_unchanged(file)
        target.unlink(missing_ok=True)
        return
    require_valid(registry.get(file.agent).files.parse(file.emptied(), content))
    make_directory(target.parent, litter)
    temporary = _temporary(target.parent, f".{target.name}.", content, litter)
    _require_unchanged(file)
    _copy_ownership(file, temporary)
    os.replace(temporary, target)


def _copy_ownership(file: SettingsFile, temporary: Path) -> None:
    if file.raw is None:
        # A file for managed settings has to be readable by every user.
        temporary.chmod(0o600 if file.scope == "user" else 0o644)
        return
    old, new = file.path.stat(), temporary.stat()
    if (old.st_uid, old.st_gid) != (new.st_uid, new.st_gid):
        os.chown(temporary, old.st_uid, old.st_gid)
    # This takes the mode and, on Linux, an access control list. It also takes the old times.
    shutil.copystat(file.path, temporary)
    os.utime(temporary)


def _require_unchanged(file: SettingsFile) -> None:
    now = registry.get(file.agent).files.load(file.path, file.scope)
    if now.raw != file.raw or now.unreadable:
        raise Refusal(
            f"{file.path} changed meanwhile. Nothing was written: run this again.", FAILED
        )
    require_writable(now)
