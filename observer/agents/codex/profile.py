"""Where Codex's files are. `observer run` loads this, so it imports little."""

from pathlib import Path

from observer import locations

NAME = "codex"
VARIABLE = "CODEX_HOME"
CREDENTIALS = ("auth.json", ".credentials.json", ".env")


def directory() -> Path:
    return locations.from_environment(VARIABLE) or Path.home() / ".codex"


def managed_dir() -> Path:
    return Path("/etc/codex")
