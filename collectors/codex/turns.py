"""The policy of one turn, and whether a command ran in the sandbox under it. No field says so."""

import shlex
from collections.abc import Iterator
from typing import Literal

import msgspec
from msgspec import Struct

from collectors.caching import pattern
from collectors.codex import rows
from collectors.filepolicy import FilePolicy
from collectors.paths import absolute, closest, physical
from collectors.records import EXCLUDED, OFF, RETRY, Escape, Sandboxing

SPECIAL_PATHS = {"root": "/", "slash_tmp": "/tmp", "tmpdir": "/var/folders/*/*/T"}
# Read-only in the project, though a named profile does not list them.
METADATA = (".git", ".codex", ".agents", ".aws")
# Under any other approval policy, a command that fails can be run again outside, with no mark.
WITHOUT_RETRIES = ("never", "on-request")
NO_SANDBOX = ("disabled", "external", "danger-full-access", "external-sandbox")
# Rules apply only to words that the shell does not expand, joined by these operators.
WORD = r"""(?:[^\s'"\\$`*?\[\]{}~^#<>()&|;]|'[^']*'|"(?:[^"\\$`]|\\[^"\\$`\n])*")++"""
OPERATOR = r"&&|\|\||[|;\n]"
TOKEN = rf"({WORD})|({OPERATOR})|[ \t]+|\\\n|(.)"


class Special(Struct):
    kind: str
    subpath: str | None = None


class Place(Struct):
    path: str | None = None
    pattern: str | None = None
    value: Special | None = None


class Entry(Struct):
    path: Place
    access: str


class FileSystem(Struct):
    entries: list[Entry] = []


class Profile(Struct):
    type: str
    network: str | None = None
    file_system: FileSystem | None = None


class Files(FilePolicy, frozen=True):
    """The most specific entry decides. Unlike Claude Code, Codex protects no name elsewhere."""

    def protects(self, path: str, project: str | None) -> bool:
        granted = _length(self.writable, path)
        return 0 < granted < _length(self.protected, path)

    def lets_write(self, path: str, project: str | None) -> bool:
        return _length(self.writable, path) > _length(self.protected + self.hidden, path)


class Turn(Struct, frozen=True, omit_defaults=True):
    """`offline` is whether commands have no network at all."""

    sandbox: Literal["on", "off", "unknown"] = "unknown"
    directory: str | None = None
    approval: str | None = None
    offline: bool = False
    files: Files | None = None

    @property
    def mode(self) -> str | None:
        return "offline" if self.offline else self.approval


_profile = msgspec.json.Decoder(Profile)


def turn_of(context: rows.Payload) -> Turn:
    policy, directory = context.approval_policy, context.cwd
    approval = policy[:40] if isinstance(policy, str) else "granular"
    profile = rows.field(_profile, context.permission_profile)
    profile = profile or rows.field(_profile, context.sandbox_policy)
    if profile and profile.type in NO_SANDBOX:
        return Turn("off", directory, approval)
    if not (profile and profile.type == "managed" and profile.file_system):
        return Turn("unknown", directory, approval)
    offline, entries = profile.network == "restricted", profile.file_system.entries
    files = _files(entries, directory or "/") if entries else Files(writable=("/",))
    # A profile that closes nothing needs no sandbox, unless the proxy is on.
    is_open = files.writable == ("/",) and not (offline or files.hidden)
    return Turn("unknown" if is_open else "on", directory, approval, offline, files)


def _files(entries: list[Entry], project: str) -> Files:
    def having(*accesses: str) -> tuple[str, ...]:
        paths = (_path(entry.path) for entry in entries if entry.access in accesses)
        return tuple(physical(absolute(path, project)) for path in paths if path)

    writable, read_only = having("write"), having("read")
    metadata = (physical(absolute(name, project)) for name in METADATA)
    protected = (*read_only, *(path for path in metadata if path not in writable))
    return Files(having("deny", "none"), read_only + writable, writable, protected)


def _path(place: Place) -> str | None:
    special = place.value
    if special is None:
        return place.path or place.pattern
    if special.kind == "project_roots":
        return special.subpath or "."
    return SPECIAL_PATHS.get(special.kind)


def _length(entries: tuple[str, ...], path: str) -> int:
    return len(closest(entries, path) or "")


def sandboxing(
    turn: Turn, prefixes: list[list[str]] | None, command: str | None, escalated: bool | None
) -> tuple[Sandboxing, Escape | None]:
    """`prefixes` are those of the allow rules. Any None stands for what is not on record."""
    if turn.sandbox == "off":
        return "unsandboxed", OFF
    if escalated:
        return "unsandboxed", RETRY
    if turn.sandbox == "unknown" or escalated is None:
        return "unknown", None
    # A rule takes no command out of a sandbox that has files to hide.
    ruled = False if turn.files and turn.files.hidden else _is_ruled(command, prefixes)
    if ruled:
        return "unsandboxed", EXCLUDED
    is_certain = ruled is False and turn.approval in WITHOUT_RETRIES
    return ("sandboxed" if is_certain else "unknown"), None


def _is_ruled(command: str | None, prefixes: list[list[str]] | None) -> bool | None:
    """Whether an allow rule matches every part of the command."""
    if prefixes == []:
        return False
    if command is None:
        return None
    if prefixes and not _may_begin(command, prefixes):
        return False
    parts = 0
    for words in plain_parts(command):
        if not words or (prefixes and not any(begins(words, prefix) for prefix in prefixes)):
            return False
        parts += 1
    return parts > 0 and (None if prefixes is None else True)


def _may_begin(command: str, prefixes: list[list[str]]) -> bool:
    """Most commands need not be split: their first two words fit no rule."""
    program, argument, *_ = *command.split(None, 2), "", ""
    # Quotes, a continued line or an operator can make other words of these.
    is_plain = argument.isalnum() and program.isalnum()
    named = [prefix for prefix in prefixes if prefix and prefix[0] in program]
    return any(not is_plain or len(prefix) == 1 or _fits(argument, prefix[1]) for prefix in named)


def plain_parts(command: str) -> Iterator[list[str]]:
    """The words of each simple command. An empty one stands for any other syntax."""
    words: list[str] = []
    for token in pattern(TOKEN).finditer(f"{command}\n"):
        word, operator, other = token.groups()
        if other or (word and not words and pattern(r"""['"=]""").search(word)):
            yield []
        elif word:
            words.append("".join(shlex.split(word)) if "'" in word or '"' in word else word)
        elif operator and words:
            yield words
            words = []


def begins(words: list[str], prefix: list[str]) -> bool:
    """A program matches by its name, in any directory."""
    if not 0 < len(prefix) <= len(words):
        return False
    if prefix[0] not in (words[0], words[0].rpartition("/")[2]):
        return False
    return all(map(_fits, words[1:], prefix[1:]))


def _fits(word: str, wanted: str) -> bool:
    is_choice = wanted.startswith("[") and wanted.endswith("]")
    return word == wanted or (is_choice and word in wanted[1:-1].split("|"))
