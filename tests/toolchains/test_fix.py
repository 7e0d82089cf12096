"""Apply each remedy that the lab provokes, and run the command again in the real client."""

import json
import re
from dataclasses import dataclass, replace

import pytest

from tests.toolchains import machine, origins
from tests.toolchains.cases import WORK, Case
from tests.toolchains.session import need_toolchains, new_lab, play, write_all
from tests.toolchains.trial import by_command

pytestmark = pytest.mark.xdist_group("toolchains")

HIDDEN = ["~/.aws/credentials", "~/.ssh", "~/.gnupg", "~/.netrc", "~/.npmrc"]
HOSTS = sorted({name.partition("/")[0] for name in origins.files()} - {"refused.test"})
UNLISTED = "api.test"
BLOCKED = [case for case in WORK if case.denial or case.name == "curl"]
NAMED = {case.name: case for case in WORK}
ASK = "/usr/bin/python3 /run/lab/inside/remedies.py > ~/remedies.jsonl"
# What is in the home, but for what the client and observer keep; and the settings.
LIST = (
    "cd ~ && find . -path './.claude*' -prune -o -path './.local/state/observer' -prune"
    " -o -path ./.cache/claude-cli-nodejs -prune -o -path ./.config/anthropic -prune"
    " -o -path ./project -prune -o -print | sort"
    " | cat - .claude/settings.json"
)
OUTSIDE = re.compile(r"own terminal|outside the sandbox|do that step yourself")
EXCLUSION = re.compile(r'"([^"]+)" in sandbox\.excludedCommands')
VARIABLES = re.compile(r"\b\w+=(?:\$[\w/-]+|1)")

# For a case: words of its remedy, and the command as those words would have it.
# fmt: off
REWRITTEN = {
    "git-add-all": ("files by name", "echo y > new.txt && git add new.txt"),
    "git-stash-untracked": ("files by name", "echo y > new.txt && git stash -u -- new.txt"),
    "git-config": ("git -c KEY=VALUE", "git -c core.autocrlf=input config core.autocrlf"),
    "git-push-upstream": ("needs no -u", "git switch -c topic && git push origin HEAD"),
    "git-worktree": ("git clone . DIR", "git clone . tree"),
    "git-ssh": ("HTTPS address", "git fetch https://git.test/repo.git"),
    "git-ssh-alias": ("HTTPS address", "git ls-remote https://git.test/repo.git"),
    "git-sign-gpg": ("--no-gpg-sign", NAMED["git-sign-gpg"].command + " --no-gpg-sign"),
    "git-sign-ssh": ("--no-gpg-sign", NAMED["git-sign-ssh"].command + " --no-gpg-sign"),
    "sqlite-outside": ("in the project", "sqlite3 app.db 'create table t(a)'"),
    "perl-write": ("in the project", NAMED["perl-write"].command.replace("$ENV{HOME}", ".")),
    "tmp-write": ("$TMPDIR", 'echo hi > "$TMPDIR/build.log"'),
    "dev-server": ("same command", "cd web && " + NAMED["dev-server-own"].command),
}
# The first denial hides a second, whose remedy the command needs as well.
ALSO = {"yarn-install": "yarn-own-cache", "uvx": "uv-tool"}
# fmt: on
EXTRA = [Case("uv-tool", "UV_CACHE_DIR=$TMPDIR/uv uvx tiny", prints="tiny ran")]


@dataclass(frozen=True)
class Alone(Case):
    """An exclusion holds only for a command with no `cd`."""

    @property
    def typed(self):
        return self.command


def lab_with(path, hosts=HOSTS, **more):
    """A strict sandbox that hides credentials, and has no caches of its own."""
    own = machine.SETTINGS["sandbox"]
    sandbox = {
        "enabled": True,
        "autoAllowBashIfSandboxed": True,
        "filesystem": own["filesystem"] | {"denyRead": HIDDEN},
        "credentials": {"files": [{"path": path, "mode": "deny"} for path in HIDDEN]},
        "network": own["network"] | {"strictAllowlist": True, "allowedDomains": hosts},
    }
    lab = new_lab(path)
    lab.put(".claude/settings.json", {"sandbox": sandbox | more})
    return lab


def unlisted_lab(path):
    return lab_with(path, [host for host in HOSTS if host != UNLISTED])


@pytest.fixture(scope="module")
def provoked(tmp_path_factory):
    """The denials of each blocked case, and the transcript that has them."""
    need_toolchains()
    lab, cases = unlisted_lab(tmp_path_factory.mktemp("provoked") / "lab"), [*BLOCKED, *EXTRA]
    results = play(lab, cases, after=ASK)
    lines = (lab.home / "remedies.jsonl").read_text().splitlines()
    moments = by_command(map(json.loads, lines), [result.time for result in results])
    denials = {
        case: [denial for moment in own for denial in moment["denials"]]
        for case, result, own in zip(cases, results, moments, strict=True)
        if own and not result.worked
    }
    (transcript,) = (lab.home / ".claude/projects").rglob("*.jsonl")
    return denials, transcript.read_bytes()


def text_of(denials):
    return " ".join(denial["remedy"] for denial in denials)


def is_fixable(denials):
    return any(denial["fixable"] for denial in denials)


def failures(cases, results):
    print(f"{sum(result.worked for result in results)} of {len(cases)} commands passed")
    pairs = zip(cases, results, strict=True)
    return {case.name: result.output for case, result in pairs if not result.worked}


def test_after_fix_the_commands_pass_and_undo_restores_the_start(provoked, tmp_path):
    denials, transcript = provoked
    cases = [case for case in denials if is_fixable(denials[case])]
    printed = re.findall(r"`(observer fix[^`]*)`", " ".join(map(text_of, denials.values())))
    commands = list(dict.fromkeys(printed))
    assert len(cases) >= 18 and f"observer fix {UNLISTED}" in commands
    lab = unlisted_lab(tmp_path / "lab")
    write_all(lab.home, {".claude/projects/earlier/session.jsonl": transcript})
    before = [f"({LIST}) > ~/.claude-start", *(f"{command} --yes" for command in commands)]
    # The last command leaves nothing, so that all that is left to see is `undo`'s work.
    after = [*["observer undo --yes"] * len(commands), f"({LIST}) > ~/.claude-end"]
    *results, _ = play(
        lab,
        [*cases, Case("last", "true")],
        before=" && ".join([*before, "rm -r ~/.claude/projects/earlier"]),
        after=" && ".join(after),
    )
    assert all(result.sandboxed for result in results), lab.read("before-err.txt")
    assert failures(cases, results) == {}
    assert (lab.home / ".claude-end").read_text() == (lab.home / ".claude-start").read_text()


def test_a_variable_or_another_way_keeps_the_work_in_the_sandbox(provoked, tmp_path):
    texts = {case.name: text_of(denials) for case, denials in provoked[0].items()}
    cases = []
    for case in provoked[0]:
        if case.name in REWRITTEN:
            words, command = REWRITTEN[case.name]
            assert words in texts[case.name]
            check = "" if case.name == "git-push-upstream" else case.check
            cases.append(replace(case, command=command, check=check))
        elif "For one command, set" in texts[case.name]:
            text = f"{texts[case.name]} {texts.get(ALSO.get(case.name), '')}"
            exports = " ".join(dict.fromkeys(VARIABLES.findall(text)))
            cases.append(replace(case, command=f"(export {exports}; {case.command})"))
    results = play(lab_with(tmp_path / "lab"), cases)
    assert len(cases) >= 25 and all(result.sandboxed for result in results)
    assert failures(cases, results) == {}


def test_an_exclusion_that_is_offered_takes_its_command_out(provoked, tmp_path):
    offered = {case: EXCLUSION.findall(text_of(denials)) for case, denials in provoked[0].items()}
    cases = [Alone(**vars(case)) for case in offered if offered[case]]
    patterns = sorted({pattern for found in offered.values() for pattern in found})
    results = play(lab_with(tmp_path / "lab", excludedCommands=patterns), cases)
    assert len(cases) >= 5 and not any(result.sandboxed for result in results)
    assert failures(cases, results) == {}


def test_every_other_remedy_sends_the_step_outside_where_it_passes(provoked, tmp_path):
    rest = {
        case: text_of(denials)
        for case, denials in provoked[0].items()
        if not (is_fixable(denials) or case.name in REWRITTEN or EXCLUSION.search(text_of(denials)))
    }
    assert {case.name: text for case, text in rest.items() if not OUTSIDE.search(text)} == {}
    print(f"{len(provoked[0])} blocked commands had a remedy")
    assert failures(list(rest), play(new_lab(tmp_path / "lab"), list(rest))) == {}
