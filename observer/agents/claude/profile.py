"""Where Claude Code's files are. `observer run` loads this, so it imports little."""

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
