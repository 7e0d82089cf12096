"""What cannot be both safe and working, how to tell that a user has it, and the narrowest way."""

from msgspec import Struct

from observer.agents.settings import Platform
from observer.setup import copies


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
        "`gh` loses a login that is in GH_TOKEN, GITHUB_TOKEN, hosts.yml or the keyring.",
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
        "git loses its stored logins, so a push over HTTPS fails, as does a private fetch.",
        f"Run those yourself, or {_excluding('git fetch *', 'git pull *', 'git push *')}. {ALONE}",
        "Those then run with no sandbox, and options such as --upload-pack can run any program.",
        files=("~/.git-credentials", "~/.config/git/credentials"),
    ),
    Limit(
        "`twine upload` and `gem push` lose their logins.",
        "Publish from your own terminal.",
        files=("~/.pypirc", "~/.gem/credentials"),
    ),
    Limit(
        "`psql` loses the passwords in ~/.pgpass.",
        "Give commands a test database's password in PGPASSWORD.",
        "Commands can read that password.",
        files=("~/.pgpass",),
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
        "pnpm rebuilds node_modules when it was last installed on the other side of the sandbox.",
        "Run `pnpm install` before `pnpm add` there.",
        programs=("pnpm",),
    ),
    Limit(
        "Maven and plain Java cannot log in to the proxy, so they download nothing.",
        "Run `mvn dependency:go-offline` yourself, and build with --offline.",
        programs=("mvn", "mvnw"),
    ),
)
PROGRAMS = tuple(program for limit in LIMITS for program in (*limit.programs, *limit.needs))
