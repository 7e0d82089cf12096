"""Every settings key, with its type and scopes: the published table, corrected by measurement."""

import json
from pathlib import Path
from typing import Any

import msgspec

from observer.agents.claude import measured
from observer.agents.claude.measured import MANAGED as MANAGED
from observer.agents.claude.shapes import Shape
from observer.agents.settings import (
    Scope,
)

ADMIN: tuple[Scope, ...] = ("managed", "flag")
CLIENT = "2.1.358"
ENABLED = "sandbox.enabled"
NO_HOOKS = ("disableAllHooks", "allowManagedHooksOnly")
ESCAPE_HATCH = "sandbox.allowUnsandboxedCommands"
PLATFORMS = "sandbox.enabledPlatforms"
ALLOWED = "sandbox.network.allowedDomains"
DENIED = "sandbox.network.deniedDomains"
STRICT = "sandbox.network.strictAllowlist"
MANAGED_ONLY = "sandbox.network.allowManagedDomainsOnly"
EXCLUDED = "sandbox.excludedCommands"
ALLOW_WRITE = "sandbox.filesystem.allowWrite"
DENY_WRITE = "sandbox.filesystem.denyWrite"
DENY_READ = "sandbox.filesystem.denyRead"
ALLOW_READ = "sandbox.filesystem.allowRead"
PATH_LISTS = (ALLOW_WRITE, DENY_WRITE, DENY_READ, ALLOW_READ)
CREDENTIAL_FILES = "sandbox.credentials.files"
CREDENTIAL_VARIABLES = "sandbox.credentials.envVars"


def _load() -> dict[str, Shape]:
    published = Path(__file__).with_name("published.json").read_bytes()
    keys = msgspec.json.decode(published, type=dict[str, Shape])
    keys |= msgspec.convert(measured.UNPUBLISHED, dict[str, Shape])
    for key, shape in keys.items():
        section, _, name = key.rpartition(".")
        if section:
            keys[section].fields[name] = shape
    return keys


def shapes_at(place: str) -> list[Shape]:
    """A union comes with its options."""
    shapes = [ROOT]
    for step in place.replace("[]", ".[]").split("."):
        step, _, kind = step.partition("@")
        if kind:
            shapes = [s for s in shapes if any(f.values == (kind,) for f in s.fields.values())]
        found = (shape.item if step == "[]" else shape.fields.get(step) for shape in shapes)
        shapes = [option for shape in found if shape for option in (shape, *shape.options)]
    return shapes


def _correct() -> None:
    for changes, places in measured.CORRECTIONS:
        for shape in (shape for place in places.split() for shape in shapes_at(place)):
            for name, value in changes.items():
                setattr(shape, name, value)


KEYS = _load()
ROOT = Shape("object", fields={key: shape for key, shape in KEYS.items() if "." not in key})
_correct()


def fragment(key: str, value: Any) -> str:
    """A setting as JSON that a settings file can take."""
    for name in reversed(key.split(".")):
        value = {name: value}
    return json.dumps(value, separators=(",", ":"))
