"""Draft the plugin's installation: a marketplace on disk, and the settings that switch it on."""

import json
import os
import site
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from collectors.paths import is_under
from observer.agents import drafts
from observer.agents.claude import keys, profile
from observer.agents.claude.agent import AGENT as AGENT
from observer.agents.claude.model import Settings
from observer.agents.drafts import Change, Draft
from observer.agents.settings import MISSING, Data
from observer.errors import FAILED, Refusal
from observer.locations import abbreviate

COMMAND = "plugin install"
FILES = Path(__file__).with_name("files")
NAME = "sandbox-observer"
MARKETPLACE = f"extraKnownMarketplaces.{NAME}"
ENABLED = f"enabledPlugins.observer@{NAME}"
GATE = "env.OBSERVER_GATE"
CATALOGUE = {
    "name": NAME,
    "owner": {"name": "observer"},
    "plugins": [{"name": "observer", "source": "./plugin"}],
}


def directory() -> Path:
    """The client keeps sandboxed commands from writing under hooks/, whatever the settings say."""
    return profile.directory() / "hooks" / "observer"


def is_installed() -> bool:
    return AGENT.files.load(AGENT.files.user_path(), "user").written(ENABLED) is True


def draft(gate: bool) -> Draft:
    found = Draft(drafts.require_valid(AGENT.files.load(AGENT.files.user_path(), "user")))
    if why := next(_obstacles(found), None):
        raise Refusal(f"the plugin was not installed: {why}", FAILED)
    # A marketplace that the user added by its git URL stays the source of the plugin.
    if found.get(MARKETPLACE) is MISSING:
        found.merge(MARKETPLACE, _marketplace())
    found.switch_on(ENABLED)
    if gate:
        found.merge(GATE, "1")
    found.generated = {directory() / name: content for name, content in _contents()}
    found.private = sorted({path.parent for path in found.generated})
    # Undoing a later `--gate` must leave the files.
    found.owned = [] if is_installed() else [directory()]
    return found


def usual_changes() -> list[Change]:
    """What to take back when the record of the installation is gone."""
    return [
        Change("set", MARKETPLACE, _marketplace()),
        Change("set", ENABLED, True),
        Change("set", GATE, "1"),
    ]


def _marketplace() -> Data:
    return {"source": {"source": "directory", "path": str(directory())}}


def _contents() -> Iterator[tuple[str, bytes]]:
    yield ".claude-plugin/marketplace.json", json.dumps(CATALOGUE, indent=2).encode()
    lines = [sys.executable, _flags(), *(f"{place}/" for place in _places())]
    yield "installation", os.fsencode("".join(f"{line}\n" for line in lines))
    for path in sorted(filter(Path.is_file, FILES.rglob("*"))):
        yield f"plugin/{path.relative_to(FILES)}", path.read_bytes()


def _package() -> str:
    return str(Path(__file__).parents[1])


def _flags() -> str:
    """Both ignore PYTHONPATH and the working directory. `pip install --user` needs the first."""
    return "-EP" if is_under(_package(), site.getusersitepackages()) else "-I"


def _places() -> list[str]:
    """The directories that the hook loads code from."""
    places = (sys.prefix, sys.base_prefix, os.path.dirname(sys.executable), _package())
    return list(dict.fromkeys(map(os.path.realpath, places)))


def _obstacles(found: Draft) -> Iterator[str]:
    policy = AGENT.policy_in(None)
    for switch in filter(Settings(policy.files).flag, keys.NO_HOOKS):
        yield f"{switch} is set, so its hooks would not run"
    for section in ("extraKnownMarketplaces", "enabledPlugins", "env"):
        if not isinstance(found.data.get(section, {}), dict):
            yield f"{section} in {found.file.name} is not an object"
    if found.get(ENABLED) not in (MISSING, True, False):
        yield f"{ENABLED} in {found.file.name} is neither true nor false"
    if found.get(GATE) not in (MISSING, "1"):
        yield f'{GATE} in {found.file.name} is not "1": remove it'
    for place in _places():
        if policy.judge_path(place, True).verdict == "allow":
            yield (
                f"sandboxed commands can write {abbreviate(place)}, and the hook would run that"
                " code outside the sandbox. Install observer elsewhere, as pipx does"
            )
    if not _starts_by_itself():
        yield "this Python cannot import observer without PYTHONPATH. Install it with pipx or pip"


def _starts_by_itself() -> bool:
    argv = [sys.executable, _flags(), "-c", "import observer.plugin.hook"]
    env = {"HOME": str(Path.home())}
    return subprocess.run(argv, cwd="/", env=env, capture_output=True).returncode == 0
