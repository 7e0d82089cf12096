"""The agents that there are. Each part of one is imported when it is first needed."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, cast

if TYPE_CHECKING:
    from observer.agents.interface import Agent
    from observer.agents.lint import Linter

# One line an agent. The first is the default.
PACKAGES = {
    "claude": "observer.agents.claude",
}
DEFAULT = next(iter(PACKAGES))


def get(name: str = DEFAULT) -> "Agent":
    return cast("Agent", import_module(f"{PACKAGES[name]}.agent").AGENT)


def every() -> list["Agent"]:
    return [get(name) for name in PACKAGES]


def linter(name: str) -> "Linter":
    return cast("Linter", import_module(f"{PACKAGES[name]}.lint.checks").LINTER)


def launch(argv: Sequence[str]) -> None:
    """It does not return. A program of no known name is taken for a script around the default."""
    package = PACKAGES.get(os.path.basename(argv[0]), PACKAGES[DEFAULT])
    import_module(f"{package}.launcher").launch(argv)
