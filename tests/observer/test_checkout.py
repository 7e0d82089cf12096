import subprocess

import pytest

from observer.allowlist.checkout import may_be_checked_in
from tests.support.needs import need_tool

LOCAL = "app/.claude/settings.local.json"
# How a repository is made, and what is done to its index once it has a commit.
FORMS = {
    "plain": ("", "true"),
    "version 3": ("", "git update-index --skip-worktree zz"),
    "version 4": ("", "git update-index --index-version 4"),
    "split": ("", "git update-index --split-index"),
    "split version 4": ("", "git update-index --index-version 4 --split-index"),
    "sha256": ("--object-format=sha256", "true"),
    "sha256 version 4": ("--object-format=sha256", "git update-index --index-version 4"),
}


@pytest.fixture
def shell(home):
    need_tool("git")
    home.file(".gitconfig", "[user]\nname = a\nemail = a@a.test\n")
    for name in (f"a/{'long' * 60}", "app/.claude/settings.json", LOCAL, "zz"):
        home.file(f"project/{name}", "{}")
    return lambda script: subprocess.run(script, shell=True, cwd=home.project, check=True)


@pytest.mark.parametrize("added", [True, False])
@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_index(home, shell, form, added):
    options, then = FORMS[form]
    left_out = "" if added else f"':!{LOCAL}'"
    shell(f"git init -q {options} && git add . {left_out} && git commit -qm a && {then}")
    assert may_be_checked_in(home.project / LOCAL) == added


@pytest.mark.parametrize(
    "script",
    [
        "git add . && git commit -qm a && git sparse-checkout set --cone --sparse-index a",
        "mv app/.claude app/.Claude && mv app/.Claude/settings.local.json app/.Claude/Settings.Local.JSON && git add .",
        "mv app/.claude conf && ln -s ../conf app/.claude && git add app",
        "mv app/.claude conf && ln -s ../conf app/.claude && git add conf",
        "cd app/.claude && git init -q && git add .",
        "git add zz && truncate -s 70 .git/index",
        "touch .git/index",
        "git add zz && printf 'DIRC\\0\\0\\0\\5' | dd of=.git/index conv=notrunc status=none",
        "mkdir app/.hg",
    ],
)
def test_when_in_doubt_it_came_with_the_repository(home, shell, script):
    shell(f"git init -q && {script}")
    assert may_be_checked_in(home.project / LOCAL)
