"""The agents that there are. Each part of one is imported when it is first needed."""

import os
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

if TYPE_CHECKING:
    from observer.agents.interface import Agent
    from observer.agents.lint import Linter

# One line an agent. The first is the default.
PACKAGES = {
    "claude": "observer.agents.claude",
    "codex": "observer.agents.codex",
}
DEFAULT = next(iter(PACKAGES))


class Part:
    """A module that is imported when it is first used. Every command loads every agent."""

    def __init__(self, package: str, name: str) -> None:
        self._module = f"{package}.{name}"

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(self._module), attribute)
        setattr(self, attribute, value)
        return value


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
