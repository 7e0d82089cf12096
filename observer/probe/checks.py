"""What the two halves of a probe share."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from collectors.paths import has_glob
from observer.agents.claude import filesystem, keys
from observer.agents.claude.model import Policy
from observer.grants import places

# Events about a file of this name are never counted.
PREFIX = ".observer-probe-"
Result = Literal["pass", "fail", "open"]


class Check(Struct, frozen=True):
    """An `open` check could not be settled from where it ran."""

    name: str
    result: Result
    detail: str


def outside_directories() -> list[Path]:
    """Places that the user can write, and a sandboxed command normally cannot."""
    return [Path.home(), Path("/var/tmp")]


def credential_paths(policy: Policy) -> dict[str, bool]:
    """Each credential file that the settings deny or mask, and whether it is masked."""
    hidden = map(filesystem.resolve, policy.entries(keys.DENY_READ))
    found = {path.removesuffix("/**"): False for path in hidden if places.is_credential(path)}
    for entry in filesystem.credential_files(policy):
        path, masked = entry.value, entry.written["mode"] == "mask"
        found[path] = found.get(path, True) and masked and not os.path.isdir(path)
    return {path: masked for path, masked in found.items() if not has_glob(path)}
