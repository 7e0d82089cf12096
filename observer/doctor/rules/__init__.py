"""The lint rules, by subject. Importing a module registers its rules."""

from observer.doctor.rules import (
    credentials,
    escapes,
    files,
    hooks,
    network,
    observed,
    paths,
    permissions,
)

__all__ = [
    "credentials",
    "escapes",
    "files",
    "hooks",
    "network",
    "observed",
    "paths",
    "permissions",
]
