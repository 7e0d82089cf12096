"""Where our files and Claude Code's are."""

import os
import stat
import sys
from pathlib import Path

import platformdirs

NAME = "observer"


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None


def state_dir() -> Path:
    return _from_environment("OBSERVER_STATE_DIR") or platformdirs.user_state_path(NAME)


def config_file() -> Path:
    chosen = _from_environment("OBSERVER_CONFIG")
    return chosen or platformdirs.user_config_path(NAME) / "config.toml"


def spool_dir() -> Path:
    return state_dir() / "spool"


def claude_dir() -> Path:
    return _from_environment("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"


def managed_dir() -> Path:
    on_macos = sys.platform == "darwin"
    return Path("/Library/Application Support/ClaudeCode" if on_macos else "/etc/claude-code")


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
