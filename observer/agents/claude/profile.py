"""Where Claude Code's files are. `observer run` loads this, so it imports little."""

import os
import sys
from pathlib import Path

from observer import locations

NAME = "claude"
VARIABLE = "CLAUDE_CONFIG_DIR"


def directory() -> Path:
    return locations.from_environment(VARIABLE) or Path.home() / ".claude"


def managed_dir() -> Path:
    on_macos = sys.platform == "darwin"
    return Path("/Library/Application Support/ClaudeCode" if on_macos else "/etc/claude-code")


def user_path() -> Path:
    return directory() / "settings.json"


def managed_paths() -> list[Path]:
    """In order of precedence: a later drop-in overrides an earlier one, and the main file."""
    main, folder = managed_dir() / "managed-settings.json", managed_dir() / "managed-settings.d"
    try:
        names = sorted(os.listdir(folder), reverse=True)
    except (FileNotFoundError, NotADirectoryError):
        names = []
    except OSError:
        # It then shows as a file that cannot be read, and not as no policy.
        return [folder, main]
    return [*(folder / n for n in names if n.endswith(".json") and not n.startswith(".")), main]
