"""Guess which real key an unknown one was meant to be, by its spelling or by its meaning."""

import difflib
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from observer.agents.claude import keys
from observer.agents.claude.keys import KEYS
from observer.agents.claude.shapes import misfits

# Each line is one idea, in the words that people use for it.
SYNONYMS = """
    allow allowed allowlist whitelist whitelisted permit permitted trusted additional extra grant
    deny denied denylist block blocked blocklist blacklist forbid forbidden disallow disallowed
    domain host hostname url site endpoint origin egress outbound
    write writable writeable writing
    read readable reading
    command cmd program binary executable
    exclude excluded exclusion exempt unsandboxed bypass except
    enabled enable active
    env environment var variable
    credential secret
    local localhost loopback
    binding bind listen
    fail require required
    network net
    filesystem fs file path dir directory directories folder root
"""
IDEAS = {word: line.split()[0] for line in SYNONYMS.strip().splitlines() for word in line.split()}
TOOLS = {
    "allowedtools": "permissions.allow",
    "disallowedtools": "permissions.deny",
    "deniedtools": "permissions.deny",
    "ignorepatterns": "permissions.deny",
}
# For each top-level section, names whose words do not tell.
MEANT = {
    "": TOOLS | {effect: f"permissions.{effect}" for effect in ("allow", "ask", "deny")},
    "permissions": TOOLS,
    "sandbox": {
        "allowlist": keys.ALLOWED,
        "whitelist": keys.ALLOWED,
        "blocklist": keys.DENIED,
        "denylist": keys.DENIED,
        "blacklist": keys.DENIED,
        "additionaldirectories": keys.ALLOW_WRITE,
        "readonly": keys.DENY_WRITE,
        "readonlypaths": keys.DENY_WRITE,
    },
}
GUARDED = ("sandbox", "permissions")


def nearest(section: str, names: list[str], value: Any) -> str | None:
    """`names` lead from a known section down to the value. A key that would take it comes first."""
    if not section and names[0] in KEYS:
        return names[0]
    given = _ideas(*names)
    candidates = [key for key in KEYS if not _opposed(given, _ideas(key.rpartition(".")[2]))]
    fitting = [key for key in candidates if not any(misfits(value, KEYS[key]))]
    plain = re.sub("[_-]", "", "".join(names).lower())
    meant = MEANT.get(section.partition(".")[0], {}).get(plain)
    return (
        _spelled_like(plain, _within(section, candidates), 1)
        or meant
        or _spelled_like(plain, _guarded(candidates), 1)
        or _best(section, plain, given, fitting)
        or _best(section, plain, given, candidates)
    )


def _within(section: str, candidates: list[str]) -> list[str]:
    return [key for key in candidates if key.rpartition(".")[0] == section]


def _guarded(candidates: list[str]) -> list[str]:
    return [key for key in candidates if key.partition(".")[0] in GUARDED]


def _best(section: str, plain: str, given: set[str], candidates: list[str]) -> str | None:
    siblings, guarded = _within(section, candidates), _guarded(candidates)
    related = [key for key in guarded if key.startswith(section.partition(".")[0])]
    return (
        _spelled_like(plain, siblings, 0.85)
        or _spelled_like(plain, guarded, 0.9)
        or _means_like(section, given, related)
        or _spelled_like(plain, siblings if section else (), 0.75)
    )


def _opposed(given: set[str], own: set[str]) -> bool:
    """A key that opens must never be offered for one that was meant to close, nor the reverse."""
    if "deny" in given:
        return "allow" in own
    return "allow" in given and "deny" in own


def _spelled_like(plain: str, candidates: Iterable[str], cutoff: float) -> str | None:
    by_name = {key.rpartition(".")[2].lower(): key for key in candidates}
    close = difflib.get_close_matches(plain[:100], by_name, 1, cutoff)
    return by_name[close[0]] if close else None


@lru_cache(maxsize=1024)
def _ideas(*names: str) -> set[str]:
    words = [word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", " ".join(names))]
    stems = (word if word in IDEAS else word.removesuffix("s") for word in words)
    return {IDEAS.get(stem, stem) for stem in stems} - {"sandbox", "list"}


def _means_like(section: str, given: set[str], candidates: list[str]) -> str | None:
    """The key with the most ideas in common."""
    scores = {}
    for key in (key for key in candidates if not KEYS[key].fields):
        home, _, name = key.rpartition(".")
        own, around = _ideas(name), _ideas(home)
        if own & given - {"allow", "deny"}:
            likeness = len(given & (own | around)) / len(given | own)
            # Between equals, the one in the same section, and then the one that grants.
            scores[key] = (likeness, home == section, "allow" in own)
    best = max(scores, key=lambda key: scores[key], default=None)
    return best if best and scores[best][0] >= (0.5 if section else 0.75) else None
