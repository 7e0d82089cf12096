"""What `RUST_LOG` lets through. `observer run` loads this, so it imports little."""

import re
from pathlib import Path

LEVELS = ("off", "error", "warn", "info", "debug", "trace")
SETTING = r"""(?m)^[ \t]*(?:export[ \t]+)?RUST_LOG[ \t]*=[ \t]*["']?([^"'\s]*)"""


def in_dotenv(home: Path) -> str | None:
    """The filter in Codex's `.env`, which overrides the environment's."""
    try:
        text = (home / ".env").read_text(errors="replace") if (home / ".env").is_file() else ""
    except OSError:
        return None
    return next(reversed(re.findall(SETTING, text)), None)


def shows(directives: str, target: str, level: str = "info") -> bool:
    """The directive with the longest fitting target decides, and of equals the last."""
    longest, allowed = -1, "off"
    for directive in directives.split(","):
        name, equals, wanted = directive.strip().partition("=")
        if not equals:
            name, wanted = ("", name) if name.lower() in LEVELS else (name, name and "trace")
        if target.startswith(name) and len(name) >= longest and wanted.lower() in LEVELS:
            longest, allowed = len(name), wanted.lower()
    return LEVELS.index(allowed) >= LEVELS.index(level.lower())
