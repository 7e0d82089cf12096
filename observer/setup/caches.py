"""One cache for each profile that only sandboxed commands use, and the files that lead there."""

import os
from pathlib import Path

import platformdirs

from observer import locations
from observer.agents import registry
from observer.agents.drafts import Draft
from observer.agents.interface import Agent, Wiring
from observer.errors import FAILED, Refusal
from observer.grants import safety
from observer.grants.types import WritePath
from observer.setup import copies, scripts

# This file names the cache, which so stays where it is when XDG_CACHE_HOME changes.
POINTER = "cache-path"


def _name(agent: Agent) -> str:
    import hashlib

    profile = locations.abbreviate(agent.profile().directory)
    return f"{agent.name}-{hashlib.sha256(os.fsencode(profile)).hexdigest()[:8]}"


def scripts_dir(agent: Agent) -> Path:
    """The settings refer to it, so it lies beside them, where `purge` leaves it."""
    return agent.profile().directory / f"{locations.NAME}-sandbox"


def directory(agent: Agent) -> Path:
    """Where the cache is, or would be."""
    name = f"{locations.NAME}-{_name(agent)}"
    try:
        chosen = Path(os.fsdecode((scripts_dir(agent) / POINTER).read_bytes()))
    except OSError:
        chosen = Path()
    # All that is in it gets deleted at times, so a damaged file must not name another directory.
    if chosen.is_absolute() and chosen.name == name:
        return chosen
    return platformdirs.user_cache_path().absolute() / name


def is_set_up(agent: Agent) -> bool:
    if not agent.tooling or not (scripts_dir(agent) / scripts.SOURCED).is_file():
        return False
    draft = Draft(agent.files.load(agent.files.user_path(), "user"))
    if draft.file.unreadable or draft.file.faults:
        return False
    agent.tooling.wire(draft, _wiring(agent))
    return not draft.changes


def add_to(draft: Draft) -> str | None:
    """Returns what the user has to do by hand, if the agent's settings stand in the way."""
    agent = registry.get(draft.file.agent)
    assert agent.tooling is not None
    cache, own = directory(agent), scripts_dir(agent)
    _require_safe(cache)
    before = len(draft.changes)
    by_hand = agent.tooling.wire(draft, _wiring(agent))
    # An earlier change may have brought them, and then they have to outlast this one.
    if len(draft.changes) > before and not (own / scripts.SOURCED).exists():
        draft.owned += [own, cache]
    draft.private += [own, cache]
    contents = scripts.render(own, cache) | copies.current() | {POINTER: os.fsencode(cache)}
    draft.generated |= {own / name: content for name, content in contents.items()}
    return by_hand


def _wiring(agent: Agent) -> Wiring:
    own = scripts_dir(agent)
    return Wiring(
        line=scripts.first_line(own),
        file=own / scripts.FIRST_LINE,
        refresh=scripts.refresh_command(own),
        writable=directory(agent),
        protected=own,
    )


def _require_safe(cache: Path) -> None:
    profiles = [agent.profile() for agent in registry.every()]
    if danger := safety.danger(WritePath(locations.abbreviate(cache)), profiles):
        raise Refusal(
            f"{cache} cannot be the sandbox's cache: {danger.why}. Nothing was changed."
            " XDG_CACHE_HOME chooses another place.",
            FAILED,
        )
