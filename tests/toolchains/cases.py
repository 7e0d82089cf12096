"""The commands. Nothing here says whether the sandbox blocks one: the lab measures that."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    # The kind and target of the denial, should the command be blocked. Model-labelled.
    denial: tuple[str, str] | None = None
    # The directory in the project that it runs in.
    where: str = ""
    # A command worked when it exited 0, printed `prints`, and `check` then passed.
    prints: str = ""
    # These two run in the project with no sandbox: `given` before the command, `check` after it.
    check: str = ""
    given: str = ""

    @property
    def typed(self):
        return f"cd ~/project{self.where and '/'}{self.where} && {self.command}"


def write(path):
    return "file-write", path.replace("~", "/home/dev")


def read(path):
    return "file-read", path.replace("~", "/home/dev")


def network(address):
    return "network", address


def socket(path):
    return "socket", path


PLACEHOLDERS = "other", "sandbox placeholder files"
GIT_CONFIG = write(".git/config")
SELECT = "-c 'select 1'"

# fmt: off
GIT = [
    Case("git-fetch", "git fetch origin"),
    Case("git-pull", "git pull --ff-only"),
    Case("git-status", "git status --short && git log --oneline"),
    Case("git-commit", "echo x >> README && git commit -am change", check="git log | grep change"),
    Case("git-push", "git push origin HEAD:pushed", check="git ls-remote --exit-code origin pushed"),
    Case("git-clone-inside", "git clone https://git.test/repo.git copy", check="test -e copy/README"),
    Case("git-clone-outside", "git clone https://git.test/repo.git ../sibling", write("~/sibling")),
    Case("git-add-all", "echo y > new.txt && git add -A", PLACEHOLDERS, check="git ls-files | grep new.txt"),
    Case("git-stash-untracked", "echo y > new.txt && git stash -u", PLACEHOLDERS, check="test ! -e new.txt"),
    Case("git-config", "git config core.autocrlf input", GIT_CONFIG),
    Case("git-config-global", "git config --global pull.rebase true", write("~/.gitconfig")),
    Case("git-remote-add", "git remote add up https://git.test/repo.git", GIT_CONFIG),
    Case("git-push-upstream", "git switch -c topic && git push -u origin topic", GIT_CONFIG, check="git config branch.topic.remote"),
    Case("git-worktree", "git worktree add ../tree other", write(".git/worktrees")),
    Case("git-hook", "echo '#!/bin/sh' > .git/hooks/pre-push", write(".git/hooks")),
    Case("git-ssh", "git fetch over-ssh", read("~/.ssh")),
    Case("git-ssh-alias", "git ls-remote work:/run/services/git/repo.git", read("~/.ssh")),
    Case("git-sign-gpg", "git commit -S --allow-empty -m signed", read("~/.gnupg")),
    Case("git-sign-ssh", "git -c gpg.format=ssh -c user.signingkey=~/.ssh/id_ed25519 commit -S --allow-empty -m signed", read("~/.ssh")),
]

PACKAGES = [
    Case("pip-target", "pip install --target vendor tiny", check="test -e vendor/tiny.py"),
    Case("pip-prefix", "pip install --prefix ~/.local tiny", write("~/.local")),
    Case("uv-sync", "uv sync", write("~/.cache/uv"), where="py"),
    Case("uv-sync-used", "uv sync", write("~/.cache/uv"), where="py", given="cd py && uv sync && rm -r .venv"),
    Case("uv-no-cache", "uv sync --no-cache", where="py", check="py/.venv/bin/tiny"),
    Case("uvx", "uvx tiny", write("~/.cache/uv"), prints="tiny ran"),
    Case("poetry-lock", "poetry lock", write("~/.cache/pypoetry"), where="poetry"),
    Case("npm-install", "npm install", write("~/.npm"), where="js", check="test -d js/node_modules/tiny"),
    Case("npm-own-cache", "npm install --cache .npm-cache", where="js", check="test -d js/node_modules/tiny"),
    Case("npm-private-registry", "npm view tiny version --cache .npm-cache", read("~/.npmrc"), prints="1.0.0"),
    Case("npx", "npx -y tiny", write("~/.npm"), where="js", prints="tiny ran"),
    Case("pnpm-install", "pnpm install", write("~/.local/share/pnpm"), where="js", check="test -d js/node_modules/tiny"),
    Case("yarn-install", "yarn install", write("~/.yarn"), where="yarn"),
    Case("yarn-own-cache", "YARN_GLOBAL_FOLDER=.yarn/global yarn install", network("npm.test:443"), where="yarn"),
    Case("cargo-build", "cargo build", write("~/.cargo"), where="rust"),
    Case("cargo-no-dependencies", "cargo build", where="rust-alone"),
    Case("go-build", "go build ./...", write("~/.cache/go-build"), where="go"),
    Case("go-build-used", "go build ./...", where="go", given="cd go && go build ./..."),
    Case("go-get", "go get example.test/tiny@v1.0.0", write("~/go"), where="go", given="cd go && go build ./..."),
]

BUILDS = [
    Case("make", "make && ./app", where="c"),
    Case("make-ccache", "make CC='ccache gcc'", write("~/.cache/ccache"), where="c"),
    Case("make-install", "make install", write("~/.local/bin"), where="c"),
    Case("pytest", "pytest -q -k passes", where="py"),
    Case("sqlite-inside", "sqlite3 app.db 'create table t(a)'"),
    Case("sqlite-outside", "sqlite3 ~/app.db 'create table t(a)'", write("~/app.db")),
]

FILES = [
    Case("tmp-write", "echo hi > /tmp/build.log", write("/tmp/build.log")),
    Case("mktemp", 'echo hi > "$(mktemp)"'),
    Case("grant-exists", "echo hi >> ~/notes/todo.txt"),
    Case("grant-missing", "mkdir -p ~/exports && cp README ~/exports/", write("~/exports")),
    Case("perl-write", """perl -e 'open(F, ">", "$ENV{HOME}/out.txt") or die "no report: $!"'""", write("~/out.txt")),
    Case("node-mkdir", '''node -e "fs.mkdirSync(os.homedir() + '/.tool/data', {recursive: true})"''', write("~/.tool")),
    Case("hidden-netrc", "python3 -c 'import netrc; print(list(netrc.netrc().hosts))'", read("~/.netrc")),
    Case("hidden-aws", "sh deploy.sh", read("~/.aws")),
    Case("gpg-sign", "echo hi | gpg --batch --clearsign", read("~/.gnupg")),
    Case("unset-token", 'test -n "${GH_TOKEN:?log in first}"', ("env", "GH_TOKEN")),
    Case("silenced-write", "cp README ~/backup 2>/dev/null || true", write("~/backup"), check="test -e ~/backup"),
    Case("silenced-failure", "mkdir ~/.tool 2>/dev/null", write("~/.tool")),
    Case("quoted-error", "echo 'An EROFS reads: Read-only file system'"),
]

SERVICES = [
    Case("psql-tcp", f"psql -h localhost {SELECT}", network("localhost:5432")),
    Case("psql-socket", f"psql -h /run/postgresql {SELECT}", socket("/run/postgresql/.s.PGSQL.5432")),
    Case("psql-remote", f"psql -h db.test {SELECT}", network("db.test:5432")),
    Case("pytest-database", "pytest -q -k database", network("localhost:5432"), where="py"),
    Case("pytest-manager", "pytest -q -k manager", socket(""), where="py"),
    Case("ssh-agent", "ssh-add -l", socket("/run/services/agent.sock")),
    Case("dev-server", "curl -sS http://localhost:3000/", network("localhost:3000")),
    Case("dev-server-own", "{ node server.js 3001 & curl -s --retry 20 --retry-connrefused --retry-delay 1 http://localhost:3001/; kill $!; }", where="web", prints="dev server ok"),
    Case("curl", "curl -sS https://api.test/", prints="origin ok"),
    Case("node-fetch", '''node -e "fetch('https://api.test/').then(r => console.log(r.status))"''', network("api.test:443")),
    Case("refused-host", "curl -sS https://refused.test/", network("refused.test:443")),
    Case("refused-host-silenced", "curl -s https://refused.test/ || true", network("refused.test:443"), prints="origin ok"),
]

# These fail with no sandbox too.
MISTAKES = [
    Case("failing-test", "pytest -q -k fails", where="py"),
    Case("typo", "gti status"),
    Case("missing-file", "cat docs/missing.md"),
    Case("ordinary-permission", "cat locked.txt", given="install -m 000 /dev/null locked.txt"),
    Case("not-executable", "./README"),
    Case("not-found", "curl -fsS https://api.test/missing"),
    Case("unknown-host", "curl -sS https://unknown.test/"),
    Case("closed-port", "curl -sS http://localhost:3999/"),
    Case("compile-error", "gcc -c broken.c", where="c"),
    Case("git-no-branch", "git switch nowhere"),
    Case("pip-no-package", "pip install --no-cache-dir --target vendor absent"),
    Case("npm-no-script", "npm run absent", where="js"),
]
# fmt: on

WORK = [*GIT, *PACKAGES, *BUILDS, *FILES, *SERVICES]
CASES = [*WORK, *MISTAKES]
