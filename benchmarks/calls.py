"""Generate shell commands and what they print. Nearly all differ, and some names recur."""

import random
from itertools import product

SYLLABLES = "al an ar ba be ca co da de di el en er fi ga in la li ma mo ne or pa re ro se ta"
NAMES = ["".join(parts) for parts in product(SYLLABLES.split(), repeat=3)]
random.Random(0).shuffle(NAMES)
COMMANDS = [
    "git status --short",
    "git diff HEAD~{n} -- src/{a}/{b}.py | head -{n}0",
    "git log --oneline -{n} -- {a}/{b}",
    "git show {hash} --stat",
    "git checkout -b {a}/{b}-{n} && git push -u origin HEAD",
    "git add src/{a}/{b}.ts test/{c}.test.ts && git commit -m 'Fix {a} in {b}, part {n}'",
    "git commit -m \"$(cat <<'EOF'\nTeach {a} about {b}\n\nThe {c} was lost.\nEOF\n)\"",
    "gh pr view {n} --json title,body --jq .{a}",
    "cd src/{a} && python -m pytest tests/test_{b}.py -x -q -k {c}_{n} 2>&1 | tail -20",
    "uv run mypy {a}/{b}.py && uv run ruff check {a}/ --fix",
    'python3 -c "import {a}; print({a}.{b}({n}))"',
    "NODE_ENV=test npm run build -- --scope {a}{n}",
    "npx vitest run src/{a}/{b}.test.ts 2>&1 | grep -v '{c}' | tail -{n}",
    "cargo test -p {a} {b}::{c} 2>&1 | tail -40",
    "go test ./internal/{a}/... -run Test{n} -count=1",
    'make -j8 {a} > /tmp/{b}.log 2>&1; echo "exit $?"',
    "rg -n '{a}_{b}{n}' --type=py src/",
    'grep -rn "{a}\\|{b}" src/{c} --include="*.ts" | head -{n}',
    "find . -name '*{a}*' -not -path './node_modules/*' | head",
    "ls -la src/{a}/{b}{n}",
    "cat {a}/{b}/{c}.json",
    "wc -l src/{a}/*.py",
    "sed -n '{n},{n}9p' src/{a}/{b}.ts",
    "mkdir -p {a}/{b} && cp {c}.yaml {a}/{b}/",
    'for f in {a}/*.{b}; do echo "== $f"; head -{n} "$f"; done',
    "docker compose logs {a} --tail {n}",
    "cat > /tmp/{a}{n}.py <<'EOF'\n{script}\nEOF\npython /tmp/{a}{n}.py",
    "curl -sS -H 'Accept: text/plain' https://{host}/v1/{a}?page={n}",
    "curl -s https://{host}/{a}/{hash} | jq '.{b}[0]'",
    'curl -fsS -X POST https://{host}/{a} -H "Authorization: Bearer $TOKEN" -d \'{{"{b}": {n}}}\'',
]
# The lines of one kind of output each.
LISTINGS = [
    "-rw-r--r--  1 dev dev {n}{n} Jan  2 10:41 {a}_{b}.py",
    "src/{a}/{b}.ts:{n}:  const {c} = await {a}.load({n});",
    "tests/test_{a}.py::test_{b}_{c} PASSED [ {n}%]",
    "{hash} Move {a} out of {b}, and rename {c}",
    "   Compiling {a}-{b} v0.{n}.1",
]
# Failures that no sandbox causes.
FAILURES = [
    'Traceback (most recent call last):\n  File "/home/dev/{a}/{b}.py", line {n}, in {c}\n'
    "    return {a}[{b}]\nKeyError: '{c}'",
    "E       assert {n} == 1\nFAILED tests/test_{a}.py::test_{b} - AssertionError\n1 failed",
    "src/{a}/{b}.ts({n},7): error TS2304: Cannot find name '{c}'.",
    "error[E0425]: cannot find value `{a}` in this scope\n --> src/{b}.rs:{n}:9\n"
    "error: could not compile `{c}` due to 1 previous error",
    "fatal: pathspec '{a}/{b}' did not match any files",
    "cat: {a}/{b}.json: No such file or directory",
    "/bin/bash: line 1: {a}: command not found",
]


def _name(dice: random.Random) -> str:
    """As in any text, a few names are common and most are rare."""
    return NAMES[int(len(NAMES) ** dice.random()) - 1]


def fill(dice: random.Random, template: str, **more: str) -> str:
    names = {key: _name(dice) for key in "abc"}
    return template.format(n=dice.randrange(200), hash=dice.randbytes(4).hex(), **names, **more)


def listing(dice: random.Random, size: float) -> str:
    line = dice.choice(LISTINGS)
    return "\n".join(fill(dice, line) for _ in range(int(size) // len(line) + 1))
