"""Where our files are."""

import os
import stat
from pathlib import Path

import platformdirs

NAME = "observer"


def from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def state_dir() -> Path:
    return from_environment("OBSERVER_STATE_DIR") or platformdirs.user_state_path(NAME)


def config_file() -> Path:
    chosen = from_environment("OBSERVER_CONFIG")
    return chosen or platformdirs.user_config_path(NAME) / "config.toml"


def spool_dir() -> Path:
    return state_dir() / "spool"


def make_private(directory: Path) -> Path:
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = directory.stat().st_mode
    # A sticky directory, such as /tmp, is everyone's. Our files in it are private by themselves.
    if mode & 0o077 and not mode & stat.S_ISVTX:
        directory.chmod(0o700)
    return directory


def abbreviate(path: object) -> str:
    """Write the home directory as `~`."""
    text, home = str(path), (os.environ.get("HOME") or os.path.expanduser("~")).rstrip("/")
    for spelling in (home, home.removeprefix("/private")):
        if spelling and (text + "/").startswith(spelling + "/"):
            return "~" + text[len(spelling) :]
    return text


def own_paths() -> list[str]:
    """What a sandboxed command must not write, or it could forge our evidence."""
    config = config_file()
    holder = config.parent if config.parent.name == NAME else config
    return list(dict.fromkeys(map(abbreviate, (state_dir(), holder))))
