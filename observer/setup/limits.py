"""What cannot be both safe and working, how to tell that a user has it, and the narrowest way."""

import glob
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from collectors.inference.catalogue import TOOLS
from observer.agents.interface import Policy
from observer.agents.settings import Platform, this_platform
from observer.setup import copies

TOKEN = re.compile(
    r"(?i)(?:token|password|secret|_auth|authident)\"?\s*[:=> ]\s*[\"']?[\w+/-]{4}|://[^/\s:@]+:[^/\s$]+@"
)
LARGEST_CONFIG = 1 << 20


class Limit(Struct, frozen=True):
    """Any one sign shows that a user has it: a program, a file, a variable, a key of git's config
    or a line of ~/.npmrc. One that `needs` a program applies only along with that.
    """

    what: str
    way: str
    cost: str = ""
    programs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    variables: tuple[str, ...] = ()
    git_keys: tuple[str, ...] = ()
    npmrc: str | None = None
    needs: tuple[str, ...] = ()
    platform: Platform | None = None


def _excluding(*patterns: str) -> str:
    listed = ", ".join(f'"{pattern}"' for pattern in patterns)
    return f"add {listed} to sandbox.excludedCommands"


ALONE = "It holds for a command that stands alone, with no `cd`, pipe or chain."
DATABASES = ("psql", "mysql", "mariadb", "redis-cli", "mongosh")
LIMITS = (
    Limit(
        "`git config`, `git remote add`, `git worktree add` and writing a hook fail, and"
        " `git push -u` pushes but sets no upstream: .git/config and .git/hooks are read-only.",
        "Run them yourself, or approve that one command when it is retried with no sandbox.",
        "None. A lasting exception would let a command plant code that your own git then runs.",
        programs=("git",),
    ),
    Limit(
        "git over ssh, `ssh` and `ssh-add` fail: your keys, ssh's config and its agent are hidden.",
        f"Use HTTPS remotes, or {_excluding('git fetch *', 'git pull *', 'git push *')}. {ALONE}",
        "Those then run with no sandbox, and options such as --upload-pack can run any program.",
        files=("~/.ssh/id_*", "~/.ssh/config", "~/.ssh/*.pub"),
        variables=("SSH_AUTH_SOCK",),
    ),
    Limit(
        "Signing fails (`git commit -S`, `git tag -s`, `gpg`), and so does every commit if"
        " commit.gpgsign is on: your keys and their agent are hidden.",
        f"Use --no-gpg-sign and sign later yourself, or {_excluding('git commit *')}. {ALONE}",
        "With the exclusion, the agent signs as you, and commit hooks run with no sandbox.",
        files=("~/.gnupg/pubring.*", "~/.gnupg/private-keys-v1.d/*"),
        git_keys=("commit.gpgsign", "tag.gpgsign", "user.signingkey"),
    ),
    Limit(
        "Docker fails: its socket is closed.",
        f"Run it yourself, or {_excluding('docker ps *', 'docker logs *')} and the like. {ALONE}",
        "Whoever can start a container can read and write all your files, so `docker run`,"
        " `docker compose` or `docker *` in that list is as good as no sandbox.",
        programs=("docker", "podman"),
    ),
    Limit(
        "A database or server on localhost is out of reach, and `psql` and its like cannot use"
        " the proxy to reach another host: each command has a network of its own.",
        f"Start the server in the same command as its client, or {_excluding('psql *')}, or"
        f" whichever client you use. {ALONE}",
        "The first costs nothing. An excluded client can run any program, as with psql's `\\!`.",
        programs=DATABASES,
        platform="linux",
    ),
    Limit(
        "A database or server on localhost is out of reach.",
        "Set sandbox.network.allowLocalBinding.",
        "Commands can then reach every service on localhost, with or without a password.",
        programs=DATABASES,
        platform="macos",
    ),
    Limit(
        "`gh` loses a login that is in GH_TOKEN, GITHUB_TOKEN or the keyring.",
        f"Run it yourself, or {_excluding('gh pr view *', 'gh pr create *')} and the like. {ALONE}",
        "Those act as you on GitHub, and --body-file can post any file of yours.",
        programs=("gh",),
    ),
    Limit(
        "A registry that needs your npm token refuses commands, and `npm publish` fails.",
        "Install private packages yourself, or give commands a read-only token: a variable of"
        " another name than NPM_TOKEN, named in the project's .npmrc.",
        "Commands can read that token.",
        variables=("NPM_TOKEN",),
        npmrc=rf"_auth|_password|{copies.HIDDEN}",
    ),
    Limit(
        "bun and deno cannot be shown the copy of ~/.npmrc, so we stop them from installing in a"
        " directory that has no .npmrc.",
        "Name your registry in the project's .npmrc.",
        npmrc=r"registry=",
        needs=("bun", "deno"),
    ),
    Limit(
        "A cargo registry that needs your token refuses commands, and `cargo publish` fails.",
        "Run `cargo vendor` yourself, and build from that.",
        files=("~/.cargo/credentials*",),
    ),
    Limit(
        "pip, uv, go, curl and git lose the logins in ~/.netrc.",
        "Fetch private packages yourself, or give commands a read-only token in a variable.",
        "Commands can read that token.",
        files=("~/.netrc",),
    ),
    Limit(
        "`aws` is logged out.",
        "Start the agent with a short-lived, read-only role in the AWS_* variables.",
        "Commands can read and use that role.",
        files=("~/.aws/credentials", "~/.aws/config"),
    ),
    Limit(
        "poetry does not find the environments that it made outside the sandbox.",
        "Run `poetry install` once in the sandbox, or set virtualenvs.in-project.",
        programs=("poetry",),
    ),
    Limit(
        "Maven, Gradle and plain Java cannot log in to the proxy, so they download nothing.",
        "Resolve dependencies yourself, and build with --offline.",
        programs=("mvn", "gradle"),
    ),
)
PROGRAMS = tuple(program for limit in LIMITS for program in (*limit.programs, *limit.needs))


class Machine:
    """What this user has. `policy` is the one that stage 1 leads to."""

    def __init__(self, policy: Policy, used: Sequence[str]) -> None:
        self.policy, self.used = policy, used

    def has(self, limit: Limit) -> bool:
        if limit.platform not in (None, this_platform()):
            return False
        if limit.needs and not any(map(self._has_program, limit.needs)):
            return False
        return (
            any(map(self._has_program, limit.programs))
            or any(glob.glob(name.removeprefix("~/"), root_dir=Path.home()) for name in limit.files)
            or any(map(os.environ.get, limit.variables))
            or any(key in self._git_keys for key in limit.git_keys)
            or bool(limit.npmrc and re.search(limit.npmrc, self._npmrc))
        )

    def _has_program(self, name: str) -> bool:
        return name in self.used or bool(shutil.which(name))

    @cached_property
    def _git_keys(self) -> set[str]:
        command = ["git", "config", "--global", "--includes", "--list"]
        with suppress(OSError, subprocess.TimeoutExpired):
            listed = subprocess.run(command, capture_output=True, timeout=10, cwd="/").stdout
            lines = listed.decode(errors="replace").splitlines()
            return {line.partition("=")[0] for line in lines if not line.endswith("=false")}
        return set()

    @cached_property
    def _npmrc(self) -> str:
        """Its keys, with the values that the copy has."""
        settings = copies.user_npm_settings()
        return "\n".join(f"{key}={copies.npm_value(key, value)}" for key, value in settings)

    def readable_tokens(self) -> list[str]:
        names = dict.fromkeys(name for tool in TOOLS for name in tool.config)
        return [name for name in names if any(map(self._shows_token, _files_of(name)))]

    def _shows_token(self, path: Path) -> bool:
        with suppress(OSError), path.open(errors="replace") as file:
            if TOKEN.search(file.read(LARGEST_CONFIG)):
                return self.policy.judge_path(str(path), writing=False).verdict != "deny"
        return False


def _files_of(name: str) -> list[Path]:
    path = Path(name).expanduser()
    with suppress(OSError):
        return [file for file in (path.iterdir() if path.is_dir() else [path]) if file.is_file()]
    return []


def of(machine: Machine) -> list[Limit]:
    found = [limit for limit in LIMITS if machine.has(limit)]
    if names := machine.readable_tokens():
        what = f"Commands can still read what looks like a token in {', '.join(names)}."
        way = "Move the token to a variable, or add the file to sandbox.filesystem.denyRead."
        found.append(Limit(what, way, "A tool whose file is hidden loses all that is set in it."))
    return found
