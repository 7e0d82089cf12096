"""What `init` has to make work beyond the lab's own commands, and what it has to say beforehand."""

from tests.toolchains.cases import Case
from tests.toolchains.machine import TOKEN

OWN = "~/.claude/observer-sandbox"
VIEW = "npm view tiny version"
OTHER_REGISTRY = "printf 'registry=https://public.test/\\n' > ~/.npmrc"
ELSEWHERE = 'cp -r rust "$TMPDIR/crate" && cd "$TMPDIR/crate" && cargo build'
UNSTAGED = "test -z \"$(git ls-files '.bash*' .claude)\""

# Each command that stage 1 breaks, and the words with which `init` announces that.
ANNOUNCED = {
    "git-clone-outside": "`git clone` to a place outside the project",
    "git-config": "`git config`",
    "git-config-global": "`git config`",
    "git-remote-add": "`git remote add`",
    "git-push-upstream": "`git push -u`",
    "git-worktree": "`git worktree add`",
    "git-hook": "writing a hook",
    "git-ssh": "git over ssh",
    "git-ssh-alias": "git over ssh",
    "git-sign-gpg": "`git commit -S`",
    "git-sign-ssh": "`git commit -S`",
    "pip-prefix": "`pip install --user`",
    "make-install": "`make install`",
    "sqlite-outside": "write only in the project",
}

# The user's own work before `init`, which fills the real caches and the project's directories.
USE = """
(cd py && uv sync) && uvx tiny && (cd poetry && poetry lock) && (cd js && npx -y tiny && pnpm install)
(cd yarn && yarn install) && (cd rust && cargo build) && (cd c && make CC='ccache gcc' && rm app main.o)
(cd go && go build ./... && cp -r . /tmp/go && cd /tmp/go && go get example.test/tiny@v1.0.0)
rm -r js/node_modules
"""

# fmt: off
MORE = [
    Case("node-fetch", '''node -e "fetch('https://api.test/').then(r => console.log(r.status))"''', prints="200"),
    Case("node-is-quiet", 'test -z "$(node -e 0 2>&1)" && node -e "process.emitWarning(1 + [])"', prints="Warning: 1"),
    Case("yarn-1-finds-no-npmrc", "node yarn.js", prints="false", given="""echo "require('fs').exists(process.env.HOME + '/.npmrc', console.log)" > yarn.js"""),
    Case("own-env-file", 'echo "mine=$MINE"', prints="mine=kept"),
    Case("no-token", f"! grep -rs {TOKEN} {OWN} ~/.cache/observer-* && ! env | grep {TOKEN}"),
    Case("scripts-read-only", f"! touch {OWN}/env.sh && ! touch {OWN}/new"),
    Case("real-caches-read-only", "! touch ~/.cache/new && ! mkdir -p ~/.npm/_cacache/new ~/.cargo/new"),
    Case("npmrc-is-current", VIEW, prints="9.0.0", given=OTHER_REGISTRY),
    Case("npmrc-is-back", VIEW, prints="1.0.0"),
    Case("npmrc-copy-renewed", VIEW, prints="1.0.0", given=f"rm {OWN}/npmrc"),
    Case("cache-made-again", "uv sync", where="py", given="rm -r ~/.cache/observer-*"),
    Case("cargo-elsewhere", ELSEWHERE),
    Case("cargo-alias", "cargo quick", where="rust", given="printf '[alias]\\nquick = [\"check\", \"-q\"]\\n' >> ~/.cargo/config.toml"),
    Case("pnpm-after-own", "pnpm install && ls node_modules/tiny", where="js", given="cd js && pnpm install"),
    Case("add-real-file", "git add -A", given="mkdir .vscode c/.idea && touch .vscode/a c/.idea/b c/.bashrc", check=f"git ls-files --error-unmatch .vscode/a c/.idea/b c/.bashrc && {UNSTAGED}"),
    Case("add-own-ignore", "touch a.swp b.txt && git add -A", given="echo '*.swp' > ~/ignore && git config --global core.excludesFile '~/ignore'", check="git ls-files --error-unmatch b.txt && ! git ls-files | grep swp"),
    Case("add-from-below", "touch new && git add -A", where="c", check="git ls-files --error-unmatch c/new"),
    Case("add-in-other-repository", "cd copy && git add -A && git ls-files", prints=".profile", given="git clone -q . copy && touch copy/.profile"),
]
# fmt: on

# With an exclusion that `init` names, each of these works. They have to stand alone.
WAYS = {
    "git fetch over-ssh": "git fetch *",
    "git commit -S --allow-empty -m signed": "git commit *",
    "psql -h localhost -c 'select 1'": "psql *",
}
