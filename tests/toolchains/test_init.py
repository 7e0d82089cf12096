"""After `init`, real tools work in the real client's sandbox, or `init` said that they would not."""

import pytest

from tests.toolchains import machine
from tests.toolchains.cases import BUILDS, GIT, PACKAGES, Case
from tests.toolchains.init_cases import ANNOUNCED, MORE, USE, VIEW, WAYS
from tests.toolchains.session import INSIDE, need_toolchains, new_lab, play
from tests.toolchains.trial import BARE_SANDBOX

INIT = "observer init --apply --yes > ~/init.txt"
REAL = "~/.cache ~/.npm/_cacache ~/.npm/_npx ~/.cargo ~/go ~/.yarn ~/.local/share"
LIST = f"find {REAL} -name 'observer-*' -prune -o -name 'claude*' -prune -o -type f -printf '%p %s %T@\\n' 2> /dev/null | sort"

pytestmark = pytest.mark.xdist_group("toolchains")


@pytest.fixture
def lab(tmp_path):
    need_toolchains()
    lab = new_lab(tmp_path / "lab")
    lab.put("mine.sh", "export MINE=kept\n")
    lab.env["CLAUDE_ENV_FILE"] = "/home/dev/mine.sh"
    return lab


def failures(cases, results):
    assert all(result.sandboxed for result in results)
    return {c.name: r.output for c, r in zip(cases, results, strict=True) if not r.worked}


def test_on_a_fresh_home_the_work_runs_or_was_announced(lab):
    cases = [*GIT, *PACKAGES, *BUILDS, *MORE]
    failed = failures(cases, play(lab, cases, before=INIT))
    assert {name: output for name, output in failed.items() if name not in ANNOUNCED} == {}
    assert failed.keys() == ANNOUNCED.keys()
    said = " ".join((lab.home / "init.txt").read_text().split())
    assert [words for words in ANNOUNCED.values() if words not in said] == []
    assert "cannot start" not in said


def test_on_a_used_home_with_the_first_stage_one_the_real_caches_stay_as_they_are(lab):
    lab.put(".claude/settings.json", BARE_SANDBOX.read_text())
    unchanged = f"{LIST} | cmp - ~/listed"
    cases = [
        Case(c.name, c.command, None, c.where, c.prints, f"{unchanged} && {c.check or 'true'}")
        for c in (*GIT, *PACKAGES, *BUILDS)
        if c.name not in ANNOUNCED
    ]
    before = f"cd ~/project; set -e; {USE}\n{INIT}; {LIST} > ~/listed"
    assert failures(cases, play(lab, cases, before=before)) == {}
    listed = (lab.home / "listed").read_text()
    assert all(name in listed for name in (".cache/uv", "_cacache", ".cargo/registry", "go/pkg"))


def test_files_of_logins_are_hidden_and_git_works_without_them(lab):
    logins = (".git-credentials", ".pypirc", ".config/gh/hosts.yml", ".docker/config.json")
    for name in logins:
        lab.put(name, f"https://dev:{machine.TOKEN}@elsewhere.test\n")
    reads = [Case(name, f"python3 -c 'assert open(\"../{name}\").read()'") for name in logins]
    works = [case for case in GIT if case.name not in ANNOUNCED]
    before = f"git config --global credential.helper store; {INIT}"
    failed = failures(reads + works, play(lab, reads + works, before=before))
    assert tuple(failed) == logins


def test_a_copy_that_cannot_be_renewed_stops_npm(lab):
    broken = "sed -i 's/observer.changes.refresh/gone/' ~/.claude/observer-sandbox/refresh.sh"
    (result,) = play(lab, [Case("stale", VIEW)], before=f"{INIT}; {broken}")
    assert result.exit and "observer init --apply" in result.output and "9.0.0" not in result.output


def test_with_hooks_switched_off_the_variables_still_arrive(lab):
    del lab.env["CLAUDE_ENV_FILE"]
    lab.put(".claude/settings.json", {"disableAllHooks": True})
    cases = [Case("npm", VIEW, prints="1.0.0"), Case("uv", "uv sync", where="py")]
    assert failures(cases, play(lab, cases, before=INIT)) == {}


def test_excluded_commands_work_and_see_none_of_our_variables(lab):
    excluded = [*WAYS.values(), "printenv"]
    lab.put(".claude/settings.json", {"sandbox": {"excludedCommands": excluded}})
    environment = "".join(f"{name}={value}\n" for name, value in lab.env.items())
    (lab.path / "environment").write_text(environment)
    setup = f"{INSIDE}/start.sh {lab.user} {machine.TOOLS}"
    *ways, variables = lab.run([*WAYS, "printenv"], setup=setup, before=INIT)
    assert [way for way in ways if way["sandboxed"] or "Exit code" in way["text"]] == []
    assert not variables["sandboxed"] and "MINE=kept" in variables["text"]
    assert "observer-" not in variables["text"].replace("observer-toolchains", "").replace(
        "observer-lab", ""
    )
    assert "NODE_USE_ENV_PROXY" not in variables["text"]
