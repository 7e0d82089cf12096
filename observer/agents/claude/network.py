"""Read the rules in `network.allow`, `network.ask` and `network.deny`."""

import re
from typing import Any

from observer.agents.claude.keys import KEYS
from observer.agents.claude.shapes import misfits
from observer.agents.settings import (
    KeyPath,
    Platform,
)

DOMAIN = re.compile(r"(?:[\w+]+://)?([\w.*:\[\]-]*[\w.*\]-])(?:[/?#]|$)")
NARROWING = ("access", "when", "unless")
EVERY_PATH = ("/", "/**")


def listed(value: Any, path: KeyPath) -> list[tuple[KeyPath, Any]]:
    """A rule that stands where the list should counts as one."""
    if isinstance(value, list):
        return [((*path, index), rule) for index, rule in enumerate(value)]
    return [] if value is None else [(path, value)]


def whole_domains(rule: Any, effect: str, platform: Platform) -> list[str]:
    """The domains of a rule, unless it covers only some requests to them.

    The client widens a refusal that it cannot read: to its whole domain, or else to every host.
    """
    readable = not any(misfits([rule], KEYS[f"sandbox.network.{effect}"]))
    if readable and isinstance(rule, dict) and _is_partial(rule):
        return []
    given = rule.get("domain") if isinstance(rule, dict) else rule
    names: list[Any] = given if isinstance(given, list) and given else [given]
    if effect == "allow":
        return names if readable else []
    return [_widened(name, platform) for name in names]


def _is_partial(rule: dict[str, Any]) -> bool:
    paths = rule.get("path", "/")
    whole = any(path in EVERY_PATH for path in (paths if isinstance(paths, list) else [paths]))
    return not whole or any(name in rule for name in NARROWING)


def _widened(name: Any, platform: Platform) -> str:
    match = DOMAIN.match(name) if isinstance(name, str) else None
    if not match or (platform == "linux" and "*" in match[1].removeprefix("*.")):
        return "*"
    return match[1]
