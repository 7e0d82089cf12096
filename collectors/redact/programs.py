"""What each known program takes, as far as that makes a word harmless.

A usage line has the roles of the operands, of which the last repeats, and then the options:

    -abc, --all            take no value
    -abc=ROLE, --all=ROLE  take a value of that role
    -*                     no other short option takes a value of another role than the operands
    -word                  (as written) long options have one dash
    --                     names follow `--`, and not the arguments of some other program

A subcommand has its program's options too. An option that is not listed may take a secret.
"""

from enum import Enum
from functools import cache
from itertools import product

from msgspec import Struct


class Role(Enum):
    SECRET = "keeps only variables"
    OPAQUE = "keeps evident paths and the hosts of URLs too"
    ANY = "keeps common words too"
    WORD = "a subcommand"
    NAME = "a file, a package, a ref, a host or a number"
    ADDRESS = "a URL, with or without a scheme"
    SETTING = "name=value"
    HEADER = "name: value"
    VARIABLE = "a variable's name, with or without a value"
    SELECTOR = "a range of lines, or a path into a document"
    SCRIPT = "shell text"
    COMMAND = "a program, followed by its own arguments"
    REREAD = "a program and its arguments, which a shell reads again"
    ENTRY = "a program, or else an argument of one that is not named"

    # Every word is looked up by its role, and an Enum's own hash is slow.
    __hash__ = object.__hash__


PACKAGES = "add|install|i|remove|rm|uninstall|update|upgrade|info|show|view|list|ls|why|search"
CONTAINER = "-ditP -pvwu=NAME -e=SETTING --mount=ANY --user=NAME --entrypoint=NAME"

# `a|b c|d` stands for `a c`, `a d`, `b c` and `b d`.
USAGE = {
    # Files and processes
    "basename|bat|cat|cd|chgrp|chmod|chown|cmp|code|column|comm|cp|cut|df|diff|dirname|du|file"
    "|gunzip|gzip|head|hexdump|install|less|ln|ls|md5sum|mkdir|mkfifo|mktemp|more|mv|nano|nl|od"
    "|open|paste|popd|pushd|readlink|realpath|rm|rmdir|sha1sum|sha256sum|shasum|sort|stat|strings"
    "|tac|tail|tar|tee|touch|tree|truncate|uniq|vi|vim|wc|xxd|xz|zcat|zstd": "NAME -* --",
    "chflags|date|exit|free|hostname|id|kill|killall|ldd|lsof|man|mount|netstat|nm|nproc|objdump"
    "|otool|ps|pwd|read|return|seq|sleep|ss|ssh-add|top|type|ulimit|umask|umount|uname|wait"
    "|whereis|which|whoami": "NAME -*",
    "brew|dpkg|journalctl|nvm|pacman|pyenv|rbenv|rustup|systemctl": "NAME -* --user",
    "observer": "WORD ANY",
    "observer run|trace": "COMMAND",
    "ip|launchctl": "WORD NAME ANY -w",
    "pgrep|pkill": "WORD -aflx",
    "echo|printf": "OPAQUE -neE",
    "set": "ANY -euxvfa -o=WORD",
    "export|declare|local|readonly|typeset|unset|printenv": "VARIABLE -*",
    "test": "ANY -defhLrswx=NAME",
    "dd": "SETTING",
    "find": "NAME -word --exec=COMMAND --execdir=COMMAND --iname=NAME --newer=NAME --size=NAME"
    " --mtime=NAME --mmin=NAME --perm=NAME",
    "grep|egrep|fgrep": "OPAQUE NAME -EFHILPRachilnoqrsvwxz -ABCfm=NAME",
    "rg|ag": "OPAQUE NAME -FHILNPSUacilnoqsuvwxz -ABCTfgmt=NAME --files",
    "fd": "OPAQUE NAME -HIi -detE=NAME",
    # On macOS `-i` takes a word, so any operand may be the script.
    "sed": "SELECTOR -Einrsuz -e=SELECTOR -f=NAME",
    "awk": "OPAQUE NAME -Ff=NAME -v=SETTING",
    "jq|yq": "SELECTOR ANY -CMRSceijnrs",
    "zip|unzip": "NAME -jloqrtuv9 -dx=NAME",
    "rsync": "NAME -Pachlnprtuvz -e=SCRIPT",
    # Programs that run another
    "sudo|doas": "COMMAND -EHSbikns -gu=NAME",
    "env": "COMMAND -i -uC=NAME",
    "builtin|caffeinate|command|exec|nohup|setsid|source|time|.": "COMMAND -ipvV",
    "nice|stdbuf": "COMMAND -eino=NAME",
    "eval|watch": "REREAD -d -n=NAME",
    "timeout|flock": "NAME COMMAND -ks=NAME -c=SCRIPT",
    "xargs": "COMMAND -0rt -ILPdn=NAME",
    "sshpass": "COMMAND -e -f=NAME -p=SECRET",
    "bash|dash|fish|ksh|sh|zsh": "COMMAND -eilnuvx -o=WORD -c=SCRIPT",
    "su": "NAME ANY -l -c=SCRIPT",
    "trap": "SCRIPT NAME",
    "python": "COMMAND -BEIOSu -m=COMMAND -WX=NAME",
    "node|perl|php|ruby|ts-node|tsx|Rscript": "COMMAND -w --test",
    "npx|bunx|uvx": "COMMAND -y -p=NAME --from=NAME",
    "bundle|conda|npm|pnpm|poetry|yarn exec|dlx": "COMMAND",
    "conda|hatch|pdm|pipenv|pipx|poetry|uv run": "COMMAND -m=COMMAND --with=NAME",
    # Network
    "ssh": "NAME REREAD -46ACGNTXfnqtv -DFJLRilp=NAME -o=SETTING",
    "scp|sftp": "NAME -Cpqrv -FJPi=NAME -o=SETTING",
    "ssh-keygen": "ANY -lqy -FRbft=NAME",
    "curl": "ADDRESS -46#GIJLNOZfgiklnqsv -DTXmo=NAME -x=ADDRESS -F=SETTING -H=HEADER"
    " -Ebu=SECRET --json=OPAQUE --request=NAME --user=SECRET --cacert=NAME"
    " --unix-socket=NAME --noproxy=NAME",
    "wget": "ADDRESS -NScqrv -OPTt=NAME --spider",
    "http|https|xh": "ADDRESS ADDRESS OPAQUE -fv",
    "dig": "NAME -46 -ptx=NAME",
    "host|nc|ncat|nslookup|ping|ssh-keyscan|telnet|traceroute|whois": "NAME -*",
    "openssl": "WORD ANY -word --in=NAME --connect=NAME --servername=NAME --days=NAME",
    # Version control
    "git": "WORD ANY -- -P -C=NAME -c=SETTING",
    "git add|am|apply|archive|bisect|branch|cat-file|check-ignore|checkout|cherry-pick|clean"
    "|describe|fetch|format-patch|init|lfs|ls-files|ls-remote|ls-tree|merge-base|mv|pull|rebase"
    "|reflog|remote|reset|restore|rev-list|rev-parse|revert|rm|shortlog|status|switch"
    "|worktree": "NAME -ABCDMNUabcdefhilmnpqrstuvw",
    "git clone|submodule": "NAME -q -b=NAME",
    "git blame": "NAME -w -L=NAME",
    "git push": "NAME -dfnquv",
    "git diff|log|show": "NAME -pqrsuw -Un=NAME",
    "git commit|merge|tag": "NAME -Sadflnpqsuv -F=NAME",
    "git stash": "WORD ANY -akpqu",
    "git stash apply|drop|pop|show": "NAME",
    "git config": "NAME ANY -l --get",
    "gh|glab": "WORD WORD ANY -RL=NAME",
    "gh api": "NAME -i -X=NAME -fF=SETTING -H=HEADER -q=SELECTOR --jq=SELECTOR"
    " --method=NAME --paginate",
    "gh issue|pr|release|repo|run|workflow": "WORD NAME -BH=NAME --head=NAME --json=NAME"
    " --jq=SELECTOR",
    "gh secret|variable": "WORD VARIABLE SECRET -b=SECRET",
    # Packages and builds
    "npm|pnpm|yarn|bun": "WORD ANY -DEPSWgrsy -CFw=NAME",
    "pip|pipx|uv|poetry|pdm|pipenv|hatch": "WORD ANY -Uqvy -cert=NAME -i=ADDRESS --user",
    "apk|apt|apt-cache|apt-get|bundle|composer|conda|dnf|gem|mamba|micromamba|pod|yum": "WORD ANY"
    " -qy -cnv=NAME",
    "apk|apt|apt-cache|apt-get|bun|bundle|cargo|composer|conda|dnf|gem|mamba|micromamba|npm|pdm|pip"
    f"|pipenv|pipx|pnpm|poetry|uv|yarn|yum {PACKAGES}|activate|create|download|require": "NAME",
    "uv pip|python|tool": "WORD NAME",
    "uv venv": "NAME",
    "npm|pnpm|yarn|bun run|test": "NAME ANY",
    "npm|pnpm|yarn|pip|kubectl config": "WORD NAME OPAQUE",
    "poetry config": "NAME OPAQUE",
    "cargo": "WORD ANY -qv -Fjp=NAME --workspace --test=NAME",
    "cargo clippy": "NAME -- -ADW=NAME",
    "cargo bench|init|new|test": "NAME",
    "go": "WORD NAME -word --v --u --x --race --cover --o=NAME --run=NAME --count=NAME --tags=NAME"
    " --bench=NAME --coverprofile=NAME",
    "go run": "COMMAND",
    "make|gmake|ninja": "NAME -Bkns -Cfj=NAME",
    "just|rake|sbt|task": "WORD ANY",
    "cmake|ctest|meson": "NAME -V -BGRSj=NAME -D=SETTING",
    "mvn|./mvnw|gradle|./gradlew|bazel": "NAME -BUXeoq -fstx=NAME -DP=SETTING --tests=NAME",
    "cc|c++|clang|clang++|g++|gcc|javac|rustc": "NAME -EScgv -ILOWdflmops=NAME -D=SETTING",
    "java": "ENTRY -word -D=SETTING --jar=COMMAND --cp=NAME",
    "deno|dotnet|flutter|mix|rails|xcrun|manage.py|playwright|pre-commit": "WORD ANY",
    "swift": "WORD ANY -c=NAME",
    "playwright|pre-commit install|run|test": "NAME",
    "xcodebuild|keytool|ffmpeg|ffprobe": "ANY -word --i=NAME --sdk=NAME",
    "pytest|unittest": "NAME -lqsvx -Wckmnpr=NAME --lf --cov=NAME",
    "biome|black|eslint|flake8|gofmt|golangci-lint|isort|jest|mocha|mypy|prettier|pylint|pyright"
    "|rspec|rubocop|ruff|shellcheck|tox|tsc|venv|virtualenv|vitest": "NAME -* --noEmit"
    " --select=NAME",
    "http.server": "NAME -bd=NAME",
    "uvicorn|gunicorn": "NAME -bkw=NAME",
    # Containers and clouds
    "docker|podman|docker-compose": "WORD ANY",
    "docker|podman build|cp|image|images|inspect|kill|logs|network|ps|pull|push|restart|rm|rmi"
    "|start|stop|tag|volume": "NAME -afqtv -n=NAME",
    "docker|podman run|create": f"NAME ENTRY {CONTAINER}",
    "docker|podman exec": f"NAME COMMAND {CONTAINER}",
    "docker|podman login": "ADDRESS -p=SECRET --password-stdin",
    "docker compose": "WORD NAME -dv -fp=NAME",
    "docker-compose build|down|logs|restart|stop|up": "NAME -dfv",
    "docker-compose exec|run": f"NAME ENTRY -T {CONTAINER}",
    "kubectl|oc": "WORD ANY -Aitw -cfklno=NAME",
    "kubectl|oc delete|describe|get|logs|port-forward|rollout|scale|top": "NAME",
    "kubectl|oc exec": "NAME COMMAND",
    "helm": "WORD NAME NAME ANY -Ai -fn=NAME --values=NAME",
    "terraform|tofu": "WORD ANY -word --auto-approve --chdir=NAME",
    "aws|az|gcloud": "WORD WORD ANY",
    "aws s3": "WORD NAME",
    "aws configure": "WORD NAME SECRET",
    "fly|heroku|netlify|vercel|wrangler|vault|tmux|security": "WORD ANY",
    # Databases
    "psql|pg_dump|pg_isready|pg_restore|createdb|dropdb": "ANY -AXlqtwx -Udfhp=NAME",
    "mysql|mysqldump|mariadb": "ANY -DPShu=NAME -p=SECRET",
    "redis-cli": "ANY OPAQUE -hnps=NAME -a=SECRET",
    "sqlite|duckdb": "NAME OPAQUE -word --header --csv",
}
# Spellings that share a usage line.
ALIASES = {
    "docker compose exec": "docker-compose exec",
    "docker compose run": "docker-compose run",
    "docker compose logs": "docker-compose logs",
    "git grep": "grep",
}


class Usage(Struct, frozen=True, eq=False):
    """`options` has None for an option that takes no value."""

    name: str
    operands: tuple[Role, ...]
    options: dict[str, Role | None]


UNKNOWN = Usage("", (Role.ANY,), {})


@cache
def _lines() -> dict[str, str]:
    lines = {}
    for names, line in USAGE.items():
        for words in product(*(choices.split("|") for choices in names.split())):
            lines[" ".join(words)] = line
    return lines | {alias: lines[name] for alias, name in ALIASES.items()}


def usage_of(name: str) -> Usage | None:
    """For a program, or a program and its subcommands."""
    return _usage(name) if name in _lines() else None


@cache
def _usage(name: str) -> Usage:
    parent = usage_of(name.rpartition(" ")[0]) or UNKNOWN
    operands, options = [], dict(parent.options)
    for item in _lines()[name].split():
        option, _, role = item.partition("=")
        if not item.startswith("-"):
            operands.append(Role[item])
        elif item.startswith("--") or item == "-word":
            options[option] = Role[role] if role else None
        else:
            options |= {f"-{letter}": Role[role] if role else None for letter in option[1:]}
    return Usage(name, tuple(operands), options)
