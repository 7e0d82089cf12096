"""The `codex` source, in the directory that this user's Codex has."""

from collectors.codex.source import Codex
from observer import locations
from observer.agents.codex import profile


def make() -> Codex:
    return Codex(profile.directory(), locations.spool_dir())
