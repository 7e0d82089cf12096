"""What we know of paths by their names. `~` is the home directory that a path lies in."""

import re
from functools import cache

from collectors.paths import home_of, is_under, physical
from observer import locations

# Stage 1 hides these. The ones that end in a slash are directories.
STAGE_ONE_CREDENTIALS = ("~/.aws/credentials", "~/.ssh/", "~/.gnupg/", "~/.netrc", "~/.npmrc")
CREDENTIALS = (
    *STAGE_ONE_CREDENTIALS,
    *("~/.aws", "~/.azure", "~/.config/gcloud", "~/.config/gh", "~/.config/op", "~/.okta"),
    *("~/.docker/config.json", "~/.git-credentials", "~/.kube", "~/.pypirc", "~/.pgpass"),
    *("~/.cargo/credentials.toml", "~/.password-store", "~/.local/share/keyrings"),
    *("~/.terraform.d/credentials.tfrc.json", "~/.terraformrc", "~/.vault-token"),
    *("~/.claude/.credentials.json", "~/.claude/.device-keys.json", "~/.claude.json"),
    *("~/Library/Keychains", "/Library/Keychains", "/etc/shadow", "/run/secrets"),
)
CREDENTIAL_NAME = re.compile(r"/(?:\.env(?:\.(?!example|sample)[\w.]+)?|id_(?:rsa|ecdsa|ed25519))$")
# Only downloads and build results: nothing in these is on PATH or run at login.
CACHES = (
    *("~/.npm/_cacache", "~/.npm/_logs", "~/.cargo/registry", "~/.cargo/git", "~/go/pkg/mod"),
    *("~/go/pkg/sumdb", "~/.gradle/caches", "~/.m2/repository", "~/.bun/install/cache"),
    *("~/.yarn/berry/cache", "~/.local/share/pnpm/store", "~/Library/pnpm/store"),
    *("~/.nuget/packages", "~/.ccache"),
    *(
        f"{root}/{tool}"
        for root in ("~/.cache", "~/Library/Caches")
        for tool in (
            *("uv", "pip", "pip-tools", "go-build", "golangci-lint", "yarn", "Yarn", "pnpm"),
            *("node-gyp", "typescript", "deno", "ccache", "sccache", "composer", "ruff", "black"),
        )
    ),
)
RUNS_LATER = (
    *("~/.bash_login", "~/.zshenv", "~/.zlogin", "~/.config/fish", "~/.config/observer"),
    *("~/.config/git", "~/.claude"),
    *("~/bin", "~/.local/bin", "~/.local/lib", "~/.cargo/bin", "~/go/bin", "~/.npm/_npx"),
    *("~/.nvm", "~/.pyenv", "~/.rustup", "~/.volta", "~/.asdf", "~/.oh-my-zsh", "~/.vim"),
    *("~/.vimrc", "~/.config/nvim", "~/.config/autostart", "~/.config/systemd", "~/.bun/bin"),
    *("~/.local/share/uv", "~/.local/share/pipx", "~/.local/pipx", "~/.cache/pre-commit"),
    *("~/Library/LaunchAgents", "/Library", "/Applications", "/System", "/var/spool/cron"),
    *("/bin", "/etc", "/lib", "/opt/homebrew", "/sbin", "/usr", "/home/linuxbrew"),
)
# Directories that hold many unrelated things, and so are too wide to group under or to open.
SHARED = (
    *("~", "~/.cache", "~/.config", "~/.local", "~/.local/share", "~/.local/state", "~/Library"),
    *("~/Library/Caches", "~/Library/Application Support", "~/Library/Containers", "/home"),
    *("/Users", "/Volumes", "/opt", "/private", "/run", "/tmp", "/var", "/var/run", "/var/tmp"),
    *("/dev", "/mnt", "/srv"),
)


def portable(path: str) -> str:
    """The path with `~` for its home, even when it comes from another machine."""
    path = locations.abbreviate(physical(path))
    home = home_of(path)
    return (
        "~" + path[len(home) :]
        if home and home not in ("/Users/Shared", "/home/linuxbrew")
        else path
    )


def _inside(path: str, places: tuple[str, ...]) -> str | None:
    path = portable(path)
    if not path.startswith(_stems(places)):
        return None
    return next((place for place in places if is_under(path, place)), None)


@cache
def _stems(places: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(place.rstrip("/") for place in places)


def is_credential(path: str) -> bool:
    public = path.endswith(("/known_hosts", ".pub", "/allowed_signers"))
    return not public and bool(_inside(path, CREDENTIALS) or CREDENTIAL_NAME.search(path))


def cache_of(path: str) -> str | None:
    return None if "/../" in f"{path}/" else _inside(path, CACHES)


def runs_later(path: str) -> bool:
    ours = (locations.state_dir(), locations.config_file(), locations.claude_dir())
    return bool(_inside(path, (*RUNS_LATER, *(portable(str(place)) for place in ours))))


def is_shared(path: str) -> bool:
    path = portable(path).rstrip("/")
    return not path or path in SHARED
