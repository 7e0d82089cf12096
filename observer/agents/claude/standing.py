"""Whether commands really run in the sandbox. Being enabled is only the first condition."""

import os
import shutil

from observer.agents.claude import commands, keys
from observer.agents.claude.model import Settings
from observer.agents.settings import (
    Standing,
)

HELPERS = {"bwrap": "bubblewrap", "socat": "socat"}


def helper_path(policy: Settings, name: str) -> str | None:
    entry = policy.setting(f"sandbox.{name}Path")
    if entry and isinstance(entry.value, str) and os.path.isabs(entry.value):
        name = entry.value
    return shutil.which(name.replace("\0", ""))


def missing_helpers(policy: Settings) -> list[str]:
    needed = HELPERS if policy.platform == "linux" else ()
    return [name for name in needed if not helper_path(policy, name)]


def without_helpers(policy: Settings) -> str | None:
    """What follows from a missing helper, if one is missing."""
    if not (missing := missing_helpers(policy)):
        return None
    fails = policy.flag("sandbox.failIfUnavailable")
    effect = "the client refuses to start" if fails else "commands run unsandboxed"
    return f"{' and '.join(missing)} cannot be found, so {effect}"


def assess(policy: Settings) -> Standing:
    for file in policy.files:
        if file.unreadable:
            return Standing("unknown", f"{file.name} cannot be read, and may decide it")
        if file.dropped and file.scope == "managed":
            return Standing("off", f"{file.name} is invalid, so the client refuses to start")
    if not policy.enabled:
        return _not_enabled(policy)
    if why := without_helpers(policy):
        return Standing("off", why, policy.switch)
    if entry := next(filter(commands.matches_everything, commands.exclusions(policy)), None):
        return Standing("off", f"{entry.file.name} excludes every simple command from it", entry)
    return Standing("on")


def _not_enabled(policy: Settings) -> Standing:
    if switch := policy.switch:
        platform = switch.key == keys.PLATFORMS
        what = f"does not list {policy.platform} in enabledPlatforms" if platform else "disables it"
        return Standing("off", f"{switch.file.name} {what}", switch)
    if dropped := next((file for file in policy.files if file.dropped), None):
        return Standing("off", f"the client drops {dropped.name}, which is invalid")
    if any("sandbox" in file.data for file in policy.files):
        return Standing("off", "no file sets sandbox.enabled")
    return Standing("not configured")
