"""Tell which system a command ran on."""

from typing import Literal

Platform = Literal["linux", "macos"]
MACOS_PATHS = ("/Users/", "/private/", "/Volumes/", "/Library/", "/var/folders/", "/opt/homebrew")
LINUX_PATHS = ("/home/", "/root/", "/var/home/", "/mnt/", "/workspace")


def platform_of(directory: str | None, output: str, otherwise: Platform) -> Platform:
    """Evidence can come from another machine, so its paths outrank the one that reads it."""
    place = f"{directory}/"
    if place.startswith(MACOS_PATHS):
        return "macos"
    if place.startswith(LINUX_PATHS):
        return "linux"
    return "macos" if any(path in output for path in MACOS_PATHS) else otherwise
