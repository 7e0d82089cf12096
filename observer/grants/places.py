"""What we know of paths by their names. `~` is the home directory that a path lies in."""

import os
import posixpath
import re
from collections.abc import Sequence
from functools import cache, lru_cache

from collectors.inference.catalogue import TOOLS
from collectors.paths import home_of, is_under
from observer import locations
from observer.grants.types import Profile

# Stage 1 hides these. The ones that end in a slash are directories.
STAGE_ONE_CREDENTIALS = ("~/.aws/credentials", "~/.ssh/", "~/.gnupg/", "~/.netrc", "~/.npmrc")
# Each credential, and what happens to commands once it is hidden from them.
CREDENTIALS = {
    "~/.aws/credentials": "`aws` is logged out",
    "~/.ssh/": "git over ssh fails",
    "~/.gnupg/": "signing fails",
    "~/.netrc": "curl, git and pip lose the logins in ~/.netrc",
    "~/.npmrc": "npm silently uses the public registry in place of a private one",
    "~/.aws": "`aws` is logged out",
    "~/.azure": "`az` is logged out",
    "~/.config/gcloud": "`gcloud` is logged out",
    "~/.config/gh": "`gh` is logged out",
    "~/.config/op": "`op` is logged out",
    "~/.okta": "Okta's tools are logged out",
    "~/.docker/config.json": "private images cannot be pulled or pushed",
    "~/.git-credentials": "git over HTTPS loses its stored logins",
    "~/.kube": "`kubectl` and `helm` lose their clusters",
    "~/.pypirc": "`twine upload` loses its login",
    "~/.pgpass": "`psql` asks for passwords",
    "~/.cargo/credentials.toml": "`cargo publish` and private crates fail",
    "~/.password-store": "`pass` finds nothing",
    "~/.local/share/keyrings": "tools that read the keyring's files are logged out",
    "~/.terraform.d/credentials.tfrc.json": "`terraform` is logged out",
    "~/.terraformrc": "`terraform` loses its logins and mirrors",
    "~/.vault-token": "`vault` is logged out",
    "~/.claude/.credentials.json": "a `claude` that a command starts is logged out",
    "~/.claude/.device-keys.json": "a `claude` that a command starts is logged out",
    "~/.claude.json": "a `claude` that a command starts loses its account and MCP servers",
    "~/.codex/auth.json": "a `codex` that a command starts is logged out",
    "~/Library/Keychains": "tools that use the keychain are logged out",
    "/Library/Keychains": "tools that use the keychain are logged out",
    "/etc/shadow": "passwords cannot be checked",
    "/run/secrets": "a container's secrets are gone",
}
CREDENTIAL_NAME = re.compile(r"/(?:\.env(?:\.(?!example|sample)[\w.]+)?|id_(?:rsa|ecdsa|ed25519))$")
PUBLIC_NAMES = ("/known_hosts", "/allowed_signers")
# These have secrets among other things. They are never opened, but we do not advise hiding them.
WITH_SECRETS = (
    *("~/.m2/settings.xml", "~/.gradle/gradle.properties", "~/.gem/credentials", "~/.codex"),
    *("~/.cargo/credentials", "~/.yarnrc.yml", "~/.config/hub", "~/.config/glab-cli"),
    *("~/.cache/huggingface/token", "~/.mozilla", "~/.config/google-chrome", "~/.config/chromium"),
    *("~/Library/Cookies", "~/Library/Group Containers", "~/Library/Application Support/Firefox"),
    *("~/Library/Application Support/Google", "~/.bash_history", "~/.zsh_history"),
)
TOOL_PLACES = {
    path: place.runs_later
    for tool in TOOLS
    for place in tool.places
    for path in (place.linux, place.macos)
}
# Downloads and build results. Nothing in these is on PATH, but the user's own builds run it.
CACHES = tuple(path for path, runs in TOOL_PLACES.items() if not runs)
RUNS_LATER = (
    *(path for path, runs in TOOL_PLACES.items() if runs),
    *("~/.bashrc", "~/.bash_profile", "~/.bash_login", "~/.profile", "~/.zshrc", "~/.zprofile"),
    *("~/.zshenv", "~/.zlogin", "~/.config/fish", "~/.oh-my-zsh", "~/.tmux.conf", "~/.config/tmux"),
    *("~/.gitconfig", "~/.config/git", "~/.claude", "~/.config/observer", "~/.config/direnv"),
    *("~/bin", "~/.local/bin", "~/.local/lib", "~/.cargo/bin", "~/go/bin", "~/.npm/_npx"),
    *("~/.cargo/config", "~/.cargo/config.toml", "~/.cargo/env", "~/.config/go", "~/.config/pip"),
    *("~/.gradle/init.d", "~/.gradle/init.gradle", "~/.gradle/wrapper", "~/.m2/wrapper"),
    *("~/.nvm", "~/.pyenv", "~/.rustup", "~/.volta", "~/.asdf", "~/.rbenv", "~/.gem", "~/.sdkman"),
    *("~/.bun/bin", "~/.deno/bin", "~/.yarn/bin", "~/.docker/cli-plugins", "~/.dotnet/tools"),
    *("~/.local/share/pnpm", "~/Library/pnpm", "~/.local/share/mise", "~/.local/share/claude"),
    *("~/.local/share/uv", "~/.local/share/pipx", "~/.local/pipx", "~/.cache/pre-commit"),
    *("~/miniconda3", "~/anaconda3", "~/miniforge3", "~/Library/Python", "~/Applications"),
    *("~/.vim", "~/.vimrc", "~/.config/nvim", "~/.local/share/nvim", "~/.emacs.d", "~/.vscode"),
    *("~/.bun/install/global", "~/.tmux/plugins", "~/.gemini", "~/.cursor", "~/.config/mise"),
    *("~/.config/autostart", "~/.config/systemd", "~/.config/environment.d"),
    *("~/.local/share/applications", "~/.local/share/systemd", "~/Library/LaunchAgents"),
    *("/Library", "/Applications", "/System", "/var/spool/cron", "/var/at", "/boot", "/proc"),
    *("/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr", "/sys", "/nix", "/snap"),
    *("/opt/homebrew", "/opt/local", "/home/linuxbrew"),
)
CODE_DIRECTORY = re.compile(
    r"/(?:s?bin|\.bin|site-packages|node_modules|\.git|\.venv)(?:/|$)|/\.(?:claude|envrc)$"
    r"|/\.(?:codex|agents)(?:/|$)"
)
# Where programs listen that act for whoever connects.
HOST_SOCKETS = ("~/.docker", "~/.colima", "~/.orbstack", "~/.lima", "~/.rd", "/tmp/.X11-unix")
# Directories that hold many unrelated things, and so are too wide to group under or to open.
SHARED = (
    *("~", "~/.cache", "~/.config", "~/.local", "~/.local/share", "~/.local/state", "~/Library"),
    *("~/Library/Caches", "~/Library/Application Support", "~/Library/Containers", "/home"),
    *("~/Library/Preferences", "~/Desktop", "~/Documents", "~/Downloads", "/Users/Shared"),
    *("/Users", "/Volumes", "/opt", "/private", "/run", "/tmp", "/var", "/var/run", "/var/tmp"),
    *("/var/lib", "/dev", "/dev/shm", "/media", "/mnt", "/srv"),
)
# Each user's own temporary and runtime directories, and those above them.
SHARED_PER_USER = re.compile(r"/var/folders(?:/[^/]+){0,3}|(?:/var)?/run/user(?:/[^/]+)?")
# macOS shows these under two or three names.
ALIAS = re.compile(r"(?i)(?:/System/Volumes/Data(?=/|$))?(?:/private(?=/(?:tmp|var|etc)(?:/|$)))?")
OTHER_CASE = re.compile(r"(?i)^/users(?=/)")


def _plain(path: str) -> str:
    alias = ALIAS.match(path)
    assert alias is not None
    return OTHER_CASE.sub("/Users", path[alias.end() :])


def homes() -> tuple[str, ...]:
    """The user's home directory, as it is named and as it really lies."""
    return _homes(os.environ.get("HOME") or os.path.expanduser("~"))


@cache
def _homes(home: str) -> tuple[str, ...]:
    return tuple(_plain(name).rstrip("/") for name in (home, os.path.realpath(home)))


def portable(path: str) -> str:
    """The path with `~` for its home, even when it comes from another machine."""
    path = _plain(path)
    for home in (*homes(), home_of(path)):
        if home and home not in ("/Users/Shared", "/home/linuxbrew") and is_under(path, home):
            return "~" + path[len(home) :]
    return path


def spellings(path: str) -> list[str]:
    """The portable path, and where it leads if a link on this machine is on its way."""
    whole = "/" + posixpath.normpath(os.path.expanduser(path)).lstrip("/")
    # These lead to the files of whichever process asks.
    if whole.startswith(("/dev/fd", "/dev/std")):
        return [whole]
    return list(dict.fromkeys(map(portable, (whole, os.path.realpath(whole)))))


def secrets(profiles: Sequence[Profile]) -> tuple[str, ...]:
    agents = (str(p.directory / name) for p in profiles for name in p.credentials)
    return _located((*CREDENTIALS, *WITH_SECRETS, *agents), homes())


def runs_later(profiles: Sequence[Profile]) -> tuple[str, ...]:
    """Places whose content later runs, or steers what runs, outside any sandbox."""
    ours = (locations.state_dir(), locations.config_file(), *(p.directory for p in profiles))
    on_path = [
        directory
        for directory in os.get_exec_path()
        if directory.startswith("/") and not is_shared(directory)
    ]
    return _located((*RUNS_LATER, *map(str, ours), *on_path), homes())


@lru_cache(maxsize=8)
def _located(places: tuple[str, ...], _homes: tuple[str, ...]) -> tuple[str, ...]:
    """A dotfile is often a link into a directory whose name says nothing."""
    found = (spelling for place in places for spelling in spellings(place))
    return tuple(dict.fromkeys(place for place in found if place != "/dev/null"))


def _inside(path: str, places: tuple[str, ...]) -> str | None:
    """Case is ignored, as macOS's file systems do."""
    if _last_names(places).isdisjoint(path.casefold().split("/")):
        return None
    path, stems = portable(path).casefold(), _stems(places)
    if not path.startswith(stems):
        return None
    return next((p for p, stem in zip(places, stems, strict=True) if is_under(path, stem)), None)


@cache
def _stems(places: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(place.rstrip("/").casefold() for place in places)


@cache
def _last_names(places: tuple[str, ...]) -> frozenset[str]:
    """A path with none of these in it lies in none of the places, which is quick to tell."""
    return frozenset(map(posixpath.basename, _stems(places)))


def is_public(path: str) -> bool:
    """Whether it is one of the files that lie among credentials and are no secret."""
    return path.endswith((*PUBLIC_NAMES, ".pub"))


def is_credential(path: str) -> bool:
    if is_public(path):
        return False
    return bool(_inside(path, tuple(CREDENTIALS)) or CREDENTIAL_NAME.search(path.casefold()))


def cache_of(path: str) -> str | None:
    """The cache that a path lies in, in the path's own case."""
    place = None if "/../" in f"{path}/" else _inside(path, CACHES)
    return portable(path)[: len(place)] if place else None


def is_shared(path: str) -> bool:
    path = portable(path).rstrip("/").casefold()
    return not path or path in _stems(SHARED) or bool(SHARED_PER_USER.fullmatch(path))


def top_of(directory: str) -> str | None:
    """The highest directory, from this one up, that is still about one thing."""
    top = None
    while not is_shared(directory):
        top, directory = directory, posixpath.dirname(directory)
    return top
