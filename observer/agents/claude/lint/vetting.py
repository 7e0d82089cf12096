"""Hold what settings grant, and what a fix would grant, to the one check."""

import json
from collections.abc import Iterator

from msgspec import structs

from observer.agents.claude.agent import AGENT
from observer.agents.claude.grant_keys import granted
from observer.agents.claude.lint.context import Context
from observer.agents.claude.model import Settings
from observer.agents.lint import Problem
from observer.agents.settings import (
    Entry,
    SettingsFile,
)
from observer.grants.safety import Danger, danger


def unsafe(policy: Settings, *types: type) -> Iterator[tuple[Entry, Danger]]:
    """The entries that open too much, among grants of these types or else of all."""
    for grant, entry in granted(policy):
        if not types or isinstance(grant, types):
            found = danger(grant, [AGENT.profile()])
            # Other rules speak of a cache, and of an entry that names nothing clearly.
            if found and found.kind not in ("unclear", "cache"):
                yield entry, found


def vetted(problem: Problem, context: Context) -> Problem:
    """The problem, without its setting if pasting that would open too much."""
    if not problem.setting:
        return problem
    base = problem.at.file.base if problem.at else context.project
    pasted = SettingsFile(
        AGENT.name, "flag", base / "settings.json", base, b"", json.loads(problem.setting)
    )
    for entry, found in unsafe(Settings([pasted], context.project)):
        name = f'"{entry.value}"' if isinstance(entry.value, str) else entry.key
        fix = f"Remove it, or name something narrower. {name} would not be safe: {found.why}."
        return structs.replace(problem, fix=fix, setting=None)
    return problem
