"""The lint rules, by subject. Importing a module registers its rules."""

from observer.agents.claude.lint import (
    credentials,
    escapes,
    files,
    hooks,
    keys,
    network,
    paths,
    permissions,
)
from observer.agents.claude.lint.context import RULES

__all__ = [
    "RULES",
    "credentials",
    "escapes",
    "files",
    "hooks",
    "keys",
    "network",
    "paths",
    "permissions",
]
