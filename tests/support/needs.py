"""What some tests need beyond Python. Without it they skip, except in CI, where they fail."""

import os
import shutil
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SHARED = ROOT.parent / "shared" / "data"
LAB = Path(os.environ.get("OBSERVER_LAB", "/opt/observer-lab"))
EVERYTHING = bool(os.environ.get("OBSERVER_TEST_EVERYTHING"))
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/lib/systemd"


def need(condition, reason):
    if not condition:
        (pytest.fail if EVERYTHING else pytest.skip)(f"needs {reason}")


def need_tool(*names):
    for name in names:
        need(shutil.which(name, path=PATH), name)


def need_root():
    need(sys.platform == "linux" and os.geteuid() == 0, "root on Linux")


def need_lab():
    need_root()
    need((LAB / "claude").exists(), "the real client: run .ci/lab")
    need_tool("bwrap", "socat")


def shared(*parts):
    need(SHARED.is_dir(), "../shared")
    return SHARED.joinpath(*parts)


def shared_cases(pattern):
    """Names to parametrise over. One placeholder keeps the test visible when there are none."""
    return sorted(path.name for path in SHARED.glob(pattern)) or ["absent"]
