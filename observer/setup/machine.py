"""Which of the limits this user will meet."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from collectors.inference.catalogue import TOOLS
from observer.agents.interface import Policy
from observer.agents.settings import this_platform
from observer.setup import copies
from observer.setup.limits import LIMITS, Limit

TOKEN = re.compile(
    r"(?i)(?:token|password|secret|_auth|authident)\"?\s*[:=> ]\s*[\"']?[\w+/-]{4}|://[^/\s:@]+:[^/\s$]+@"
)
LARGEST_CONFIG = 1 << 20


class Machine:
    """What this user has. `policy` is the one that stage 1 leads to."""

    def __init__(self, policy: Policy, used: Sequence[str]) -> None:
        self.policy, self.used = policy, used

    def has(self, limit: Limit) -> bool:
        if limit.platform not in (None, this_platform()):
            return False
        if limit.needs and not any(map(self._has_program, limit.needs)):
            return False
        return (
            any(map(self._has_program, limit.programs))
            or any(glob.glob(name.removeprefix("~/"), root_dir=Path.home()) for name in limit.files)
            or any(map(os.environ.get, limit.variables))
            or any(key in self._git_keys for key in limit.git_keys)
            or bool(limit.npmrc and re.search(limit.npmrc, self._npmrc))
        )

    def _has_program(self, name: str) -> bool:
        return name in self.used or bool(shutil.which(name))

    @cached_property
    def _git_keys(self) -> set[str]:
        command = ["git", "config", "--global", "--includes", "--list"]
        with suppress(OSError, subprocess.TimeoutExpired):
            listed = subprocess.run(command, capture_output=True, timeout=10, cwd="/").stdout
            lines = listed.decode(errors="replace").splitlines()
            return {line.partition("=")[0] for line in lines if not line.endswith("=false")}
        return set()

    @cached_property
    def _npmrc(self) -> str:
        """Its keys, with the values that the copy has."""
        settings = copies.user_npm_settings()
        return "\n".join(f"{key}={copies.npm_value(key, value)}" for key, value in settings)

    def readable_tokens(self) -> list[str]:
        usual = (name for tool in TOOLS for name in tool.config)
        moved = (os.environ.get(tool.config_variable or "") for tool in TOOLS)
        names = dict.fromkeys((*usual, *filter(None, moved)))
        return [name for name in names if any(map(self._shows_token, _files_of(name)))]

    def _shows_token(self, path: Path) -> bool:
        with suppress(OSError), path.open(errors="replace") as file:
            if TOKEN.search(file.read(LARGEST_CONFIG)):
                return self.policy.judge_path(str(path), writing=False).verdict != "deny"
        return False


def _files_of(name: str) -> list[Path]:
    path = Path(name).expanduser()
    with suppress(OSError):
        return [file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()]
    return []


def limits_of(machine: Machine) -> list[Limit]:
    found = [limit for limit in LIMITS if machine.has(limit)]
    if names := machine.readable_tokens():
        what = f"Commands can still read what looks like a token in {', '.join(names)}."
        way = "Move the token to a variable, or add the file to sandbox.filesystem.denyRead."
        found.append(Limit(what, way, "A tool whose file is hidden loses all that is set in it."))
    return found
