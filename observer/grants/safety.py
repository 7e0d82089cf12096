"""The one check of whether a grant is safe to offer, or to keep."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import takewhile
from typing import Literal

from msgspec import Struct

from collectors.paths import has_glob, is_protected
from observer.grants import domains, hosts, places
from observer.grants.suffixes import spans_public_suffix
from observer.grants.types import (
    Exclusion,
    Grant,
    Host,
    MachService,
    Profile,
    ReadPath,
    Socket,
    Switch,
    WritePath,
)

Kind = Literal["credential", "escape", "cache", "leak", "wide", "unclear"]

HOST_SOCKETS = re.compile(
    r"docker|podman|containerd|crio|buildkit|colima|orbstack|lxd|incus|libvirt|snapd|systemd"
    r"|launchd|ssh|agent|gpg|keyring|1password|dbus|/bus$|tmux|screen|zellij|kitty|wezterm|iterm"
    r"|vscode|nvim|emacs|watchman|x11|wayland|mdnsresponder|nscd|cc-daemon"
)
# For each kind of Mach service: words in its names, and what it would give to commands.
SERVICES: tuple[tuple[str, Kind, str], ...] = (
    (r"pasteboard|pboard|clipboard", "credential", "the clipboard, with any password on it"),
    (
        r"security|secd|keychain|keystore|authd|authentication|accountsd|kerberos|gssd|1password",
        "credential",
        "the keychain or your logins",
    ),
    (r"dns|trustd|ocspd|nsurl|networkd|nehelper|nesession", "leak", "a way around the proxy"),
    (
        r"launchservices|\blsd\b|launchd|appleevents|runningboard|xpc\.smd|cfprefsd|docker",
        "escape",
        "a way to start programs outside the sandbox",
    ),
    (r"windowserver|screencapture|replayd|tccd", "escape", "the screen, or privacy permissions"),
)
# Services of every kind have names that start so.
UMBRELLAS = (
    "com.apple.coreservices.",
    "com.apple.system.",
    "com.apple.systemconfiguration.",
    "com.apple.xpc.",
)
# These run any code, send any request or touch any file, as they are told.
GENERAL = re.compile(
    r"(?:(?:a|ba|da|z|fi|k|c|tc|pw)?sh|python|pypy|node|nodejs|deno|bun|ruby|perl|php|lua|java"
    r"|rscript|osascript|[gm]?awk|sed|find|env|sudo|doas|su|xargs|nohup|nice|time|timeout|exec"
    r"|command|eval|busybox|open|xdg-open|tmux|screen|g?make|just|npm|npx|pnpm|pnpx|yarn|bunx|tsx"
    r"|uv|uvx|pip|pipx|poetry|pytest|tox|cargo|go|bundle|dotnet|swift|mvnw?|gradlew?"
    r"|claude|codex|observer|code|shortcuts|launchctl|systemd-run|crontab|defaults"
    r"|curl|wget|nc|ncat|socat|cat|cp|mv|ln|rm|dd|tee|tar|rsync)[\d.]*"
)
# These hand out the clipboard, the keychain or the screen, even with no arguments.
REVEALING = ("pbpaste", "wl-paste", "xclip", "xsel", "security", "secret-tool", "screencapture")
RUNNING_WORDS = ("run", "exec", "x", "dlx", "eval", "tool", "trace")


class Danger(Struct, frozen=True):
    """`why` is a clause about the grant, such as "it holds ~/.ssh, a credential"."""

    kind: Kind
    why: str


def danger(grant: Grant, profiles: Sequence[Profile]) -> Danger | None:
    """None is for a grant that is safe: it opens no more than its `risk` says.

    `profiles` are the agents' own directories, wherever they have been moved to.
    """
    match grant:
        case Host(entry):
            return host_danger(entry)
        case WritePath(path) | ReadPath(path) | Socket(path):
            return _of_path(grant, path, profiles)
        case MachService(name):
            return _of_service(name.casefold())
        case Exclusion(pattern):
            return _of_exclusion(pattern.casefold())
        case Switch(risk=risk, unsafe=unsafe):
            return Danger("wide", risk) if unsafe else None


def host_danger(entry: str) -> Danger | None:
    name, _ = domains.split_entry(entry)
    if flaw := domains.flaw(entry):
        return Danger("unclear", flaw)
    if name == "*":
        return Danger("wide", "it takes in every host")
    if name.startswith("*.") and spans_public_suffix(name[2:]):
        return Danger("wide", "it is shared hosting or a public suffix, open to anyone")
    if hosts.never_resolves(name):
        return Danger("unclear", "it never resolves")
    taken_in = [known for known in hosts.METADATA if domains.matches(name, known, None)]
    for host in (name.replace("*", "any"), *taken_in):
        if why := hosts.never_allow(host):
            return Danger("leak", f"it opens {why}")
    return None


def _of_service(name: str) -> Danger | None:
    stem = name.removesuffix("*")
    for words, kind, prize in SERVICES:
        if re.search(words, stem):
            return Danger(kind, f"it gives commands {prize}")
    # Only a wildcard below one whole service's name, as in `com.apple.fonts.*`, can be judged.
    if stem != name and (stem.count(".") < 3 or stem.startswith(UMBRELLAS)):
        return Danger("wide", "it takes in services of every kind")
    if not re.fullmatch(r"[\w.@-]+", stem):
        return Danger("unclear", "it is not the name of a service")
    return None


def _of_exclusion(pattern: str) -> Danger | None:
    words = re.sub(r":\*$", " *", pattern).split() or [""]
    fixed = list(takewhile(lambda word: "*" not in word, words))
    # `git*` is meant for git, but `*` and `py*` take in more than anyone can list.
    program = posixpath.basename(words[0].removesuffix("*"))
    if program in REVEALING:
        return Danger("credential", f"{program} hands secrets to commands")
    if "*" not in pattern:
        return None
    if "*" in program or len(program) < (1 if fixed else 3):
        return Danger("escape", "it lets any program run with no sandbox")
    if GENERAL.fullmatch(program) and not any(map(_names_the_work, fixed[1:])):
        return Danger("escape", f"{program} does whatever a command tells it to, with no sandbox")
    return None


def _names_the_work(word: str) -> bool:
    general = GENERAL.fullmatch(posixpath.basename(word))
    return not (general or word.startswith("-") or word in RUNNING_WORDS)


def _of_path(grant: Grant, path: str, profiles: Sequence[Profile]) -> Danger | None:
    if not path.startswith(("/", "~/")) and path != "~":
        return Danger("unclear", "it is not a whole path")
    # Where `..` leads depends on links that we may not be able to see.
    if ".." in path.split("/") or not path.isprintable():
        return Danger("unclear", "it does not plainly name one place")
    for spelling in places.spellings(path):
        if found := _of_place(grant, spelling, profiles):
            return found
    return None


def _of_place(grant: Grant, path: str, profiles: Sequence[Profile]) -> Danger | None:
    reading = isinstance(grant, ReadPath)
    if _is_wide(path, reading):
        return Danger("wide", "it is a directory that many programs share")
    if reading and places.is_public(path):
        return None
    if places.is_credential(path):
        return Danger("credential", "it is a credential")
    if met := _meets(path, places.secrets(profiles)):
        return Danger("credential", f"it {met}, which has credentials")
    if isinstance(grant, WritePath):
        return _of_write(path, profiles)
    return None if reading else _of_socket(path)


def _of_socket(path: str) -> Danger | None:
    if HOST_SOCKETS.search(path.casefold()) or _meets(path, places.HOST_SOCKETS):
        return Danger("escape", "whoever has such a socket can act outside the sandbox")
    return None


def _of_write(path: str, profiles: Sequence[Profile]) -> Danger | None:
    if cache := places.cache_of(path):
        return Danger("cache", f"your own builds run what is in {cache}, outside the sandbox")
    if met := _meets(path, places.runs_later(profiles)):
        return Danger("escape", f"it {met}, and code there would later run outside the sandbox")
    name = path.casefold()
    if is_protected(name, None) or places.CODE_DIRECTORY.search(name):
        return Danger("escape", "code there would later run outside the sandbox")
    if met := _meets(path, places.CACHES):
        return Danger("cache", f"it {met}, whose content your own builds run outside the sandbox")
    return None


def _is_wide(path: str, reading: bool) -> bool:
    """Reading a shared directory does harm only through a credential, and homes have those."""
    names = _names(path)
    if any(_reaches(names, _names(home)) for home in places.homes()):
        return True
    if reading:
        return False
    while names and not names[-1].strip("*"):
        names = names[:-1]
    if places.is_shared("/".join(names)):
        return True
    return any(_reaches(names, _names(place)) for place in places.SHARED)


def _meets(path: str, known: Iterable[str]) -> str | None:
    """How a path and a known place lie: either can be under the other."""
    names = _names(path)
    for place in known:
        theirs = _names(place)
        if _agree(names, theirs):
            verb = "holds" if len(names) < len(theirs) else "reaches into"
            return f"{verb} {place.rstrip('/')}"
    return None


def _reaches(names: Sequence[str], place: Sequence[str]) -> bool:
    return len(names) <= len(place) and _agree(names, place)


def _agree(names: Sequence[str], place: Sequence[str]) -> bool:
    """Whether they match as far as both go. `names` can have globs."""
    for name, other in zip(names, place, strict=False):
        if "**" in name:
            return other.startswith(name.partition("*")[0])
        if name != other and not (has_glob(name) and fnmatchcase(other, name)):
            return False
    return True


@lru_cache(maxsize=1024)
def _names(path: str) -> tuple[str, ...]:
    """Case is dropped, because macOS's file systems ignore it."""
    return tuple(path.casefold().rstrip("/").split("/"))
