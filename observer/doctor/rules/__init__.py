"""The lint rules, by subject. Importing a module registers its rules."""

from observer.doctor.registry import RULES
from observer.doctor.rules import (
    credentials,
    escapes,
    files,
    hooks,
    keys,
    network,
    observed,
    paths,
    permissions,
)

__all__ = [
    "RULES",
    "credentials",
    "escapes",
    "files",
    "hooks",
    "keys",
    "network",
    "observed",
    "paths",
    "permissions",
]
