"""The file policy that a transcript says was in force."""

from functools import lru_cache

import msgspec
from msgspec import Struct

from collectors.filepolicy import FilePolicy as FilePolicy

TEMPORARY = ("/tmp/claude-*", "/var/folders/*/*/T")


class Reads(Struct, rename="camel"):
    deny_only: list[str] = []
    allow_within_deny: list[str] = []


class Writes(Struct, rename="camel"):
    allow_only: list[str] = []
    deny_within_allow: list[str] = []


class Recorded(Struct):
    read: Reads = msgspec.field(default_factory=Reads)
    write: Writes = msgspec.field(default_factory=Writes)


def policy_text(instructions: str) -> str | None:
    """The JSON on the `Filesystem:` line of a `sandbox_instructions` attachment."""
    _, found, rest = f"\n{instructions}".partition("\nFilesystem: ")
    return rest.partition("\n")[0] if found else None


@lru_cache(maxsize=16)
def parse_policy(text: str | None) -> FilePolicy | None:
    try:
        found = msgspec.json.decode(text or "", type=Recorded)
    except (msgspec.DecodeError, RecursionError):
        return None
    return FilePolicy(
        hidden=_entries(found.read.deny_only),
        shown=_entries(found.read.allow_within_deny),
        writable=_entries(found.write.allow_only),
        protected=_entries(found.write.deny_within_allow),
    )


def _entries(listed: list[str]) -> tuple[str, ...]:
    temporary = TEMPORARY if "$TMPDIR" in listed else ()
    return (*temporary, *(entry for entry in listed if entry != "$TMPDIR"))
