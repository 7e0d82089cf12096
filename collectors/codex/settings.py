"""The little of the user's config.toml that bears on reading Codex's files."""

from pathlib import Path
from typing import Any

from collectors.files import open_regular


def load(home: Path) -> dict[str, Any]:
    """A file that Codex cannot read either is `doctor`'s to report."""
    try:
        with open_regular(home / "config.toml") as file:
            import tomllib

            return tomllib.load(file)
    except (OSError, ValueError, RecursionError):
        return {}


def has_proxy(settings: dict[str, Any]) -> bool:
    features = settings.get("features")
    proxy = features.get("network_proxy") if isinstance(features, dict) else None
    return (proxy.get("enabled") if isinstance(proxy, dict) else proxy) is True


def log_directory(home: Path, settings: dict[str, Any]) -> Path:
    named = settings.get("log_dir")
    if not isinstance(named, str) or "\0" in named:
        return home / "log"
    return home / (Path.home() / named[2:] if named.startswith("~/") else named)
