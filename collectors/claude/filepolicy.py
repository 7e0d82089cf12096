"""The file policy that a transcript says was in force."""

from functools import lru_cache

import msgspec
from msgspec import Struct

from collectors.paths import absolute, covers, home_of, is_protected, physical

TEMPORARY = ("/tmp/claude-*", "/var/folders/*/*/T")


class Reads(Struct, rename="camel"):
    deny_only: list[str] = []
    allow_within_deny: list[str] = []


class Writes(Struct, rename="camel"):
    allow_only: list[str] = []
    deny_within_allow: list[str] = []


class FilePolicy(Struct):
    read: Reads = msgspec.field(default_factory=Reads)
    write: Writes = msgspec.field(default_factory=Writes)

    def hides(self, path: str, project: str | None) -> bool:
        denied = _closest(self.read.deny_only, path, project)
        return denied > _closest(self.read.allow_within_deny, path, project)

    def protects(self, path: str, project: str | None) -> bool:
        """The client cuts this list short, so its built-in names are checked as well."""
        listed = _closest(self.write.deny_within_allow, path, project)
        return bool(listed) or is_protected(path, project)

    def lets_write(self, path: str, project: str | None) -> bool:
        allowed = _closest(self.write.allow_only, path, project)
        return bool(allowed) and not self.protects(path, project) and not self.hides(path, project)


def _closest(entries: list[str], path: str, project: str | None) -> int:
    """The length of the most specific entry that covers the path, or 0."""
    path, expanded = physical(path), _expand(tuple(entries), project)
    return max((len(entry) for entry in expanded if covers(entry, path)), default=0)


@lru_cache(maxsize=64)
def _expand(entries: tuple[str, ...], project: str | None) -> list[str]:
    names = (name for entry in entries for name in (TEMPORARY if entry == "$TMPDIR" else (entry,)))
    home = home_of(project) or "~"
    whole = (home + name[1:] if name.startswith("~") else name for name in names)
    return [physical(absolute(name, project)) for name in whole]


def policy_text(instructions: str) -> str | None:
    """The JSON on the `Filesystem:` line of a `sandbox_instructions` attachment."""
    _, found, rest = f"\n{instructions}".partition("\nFilesystem: ")
    return rest.partition("\n")[0] if found else None


@lru_cache(maxsize=16)
def parse_policy(text: str | None) -> FilePolicy | None:
    try:
        return msgspec.json.decode(text or "", type=FilePolicy)
    except (msgspec.DecodeError, RecursionError):
        return None
