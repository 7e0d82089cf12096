"""Keep of a denial only the words that our own tables have, and so are nobody's name."""

import posixpath
import re
from functools import cache, lru_cache

from collectors.endpoints import split_endpoint
from collectors.inference.catalogue import TOOLS as CATALOGUE
from collectors.paths import PROTECTED_AT_TOP, is_under
from observer.agents.interface import Agent
from observer.allowlist.use import Use
from observer.bundles.lines import CUT, PROJECT, is_endpoint
from observer.events.event import Event
from observer.events.knowledge import TOOLS
from observer.grants import places

PLACES = (
    *(*places.CREDENTIALS, *places.WITH_SECRETS, *places.CACHES, *places.RUNS_LATER),
    *(*places.SHARED, *places.HOST_SOCKETS, "/var/folders", "/run/user"),
)
# Names that mean the same wherever they lie.
NAMES = frozenset(
    {".env", "id_rsa", "id_ecdsa", "id_ed25519", "known_hosts", "credentials", "authorized_keys"}
    | {".git", ".claude", ".codex", ".vscode", ".idea", ".mcp.json", ".gitmodules", ".gitconfig"}
    | {".bashrc", ".bash_profile", ".profile", ".zshrc", ".zprofile", ".ripgreprc", ".envrc"}
    | {"settings.json", "settings.local.json", "node_modules", ".venv", *PROTECTED_AT_TOP}
    | {"docker.sock", "hosts", "passwd", "null", "tty"}
)
HOME_IN_TEXT = re.compile(r"(?<![\w./~-])/(?:home|Users)/[\w.@-]+")
SERVICE = re.compile(r"com\.apple\.[A-Za-z]+|(?:kern|hw|vm|vfs|net|machdep)\.[a-z_]+")
OPERATION = re.compile(
    r"(?:appleevent|file|iokit|ipc|job|lsopen|mach|network|process|sandbox|signal|sysctl|system"
    r"|user-preference|http)(?:-[a-z-]+)?|read|write|add|exec|resolve|connect|bind|listen|socket"
    r"|(?:open|mkdir|unlink|rename|link|symlink|mknod|f?chmod|f?chown|execve)(?:at2?)?|rmdir|mount"
)


def is_host(target: str) -> bool:
    """An ssh alias is a word of the user's own, such as `github.com-work`."""
    return is_endpoint(target) and not Use(*split_endpoint(target)).is_ssh_alias


def target_of(event: Event) -> str | None:
    target = event.target
    if not target:
        return None
    if event.kind == "network" and is_host(target):
        return target
    if target.startswith(("/", "~")):
        return path(target, event.project)
    if event.kind == "network":
        port = split_endpoint(target)[1]
        return f"{CUT}:{port}" if port else CUT
    if service := SERVICE.match(target):
        return service[0] + CUT * (service[0] != target)
    return _known_names([target], "").lstrip("/")


@lru_cache(maxsize=4096)
def path(whole: str, project: str | None = None) -> str:
    """The longest place that we know, and then only the names that we know."""
    whole = places.portable(posixpath.normpath(whole))
    place = next((place for place in _places() if is_under(whole, place)), "")
    rest = whole[len(place) :]
    root = places.portable(project) if project else ""
    if len(root) > len(place) and is_under(whole, root) and not places.is_credential(root):
        place, rest = PROJECT, whole[len(root) :]
    return _known_names(rest.split("/"), place) or "/"


@cache
def _places() -> list[str]:
    return sorted({place.rstrip("/") for place in PLACES}, key=len, reverse=True)


def _known_names(names: list[str], start: str) -> str:
    kept = [start]
    for name in filter(None, names):
        known = ".env" if name.startswith(".env.") and places.is_credential(f"/{name}") else name
        known = known if known in NAMES else CUT
        if not known == kept[-1] == CUT:
            kept.append(known)
    return "/".join(kept)


@lru_cache(maxsize=4096)
def program(name: str | None) -> str | None:
    """`git-anything` is git's, and what follows may be the user's own word."""
    if any(name in tool.programs for tool in CATALOGUE):
        return name
    stem = re.split(r"[-\s]", name or "")[0]
    return stem if re.fullmatch(TOOLS, stem, re.VERBOSE) else None


def operation(name: str | None) -> str | None:
    return name if name and OPERATION.fullmatch(name) else None


def way(agent: Agent, entrypoint: str | None, mode: str | None) -> str:
    """A program that hosts the client chooses its own entry point's name."""
    return "/".join(name if name in agent.modes.NAMES else "" for name in (entrypoint, mode))


def without_home(command: str) -> str:
    for home in filter(None, places.homes()):
        command = re.sub(rf"{re.escape(home)}(?![\w.-])", "~", command)
    return HOME_IN_TEXT.sub("~", command)
