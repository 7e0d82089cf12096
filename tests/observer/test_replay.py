"""`replay` judges redacted text, and says so where that cannot settle the question."""

import json

import pytest

from observer.grants.patterns import is_unsettled


@pytest.mark.parametrize(
    ("pattern", "stored", "unsettled"),
    [
        ("git push *", "git push ***", False),
        ("git push *", "git commit -m ***", False),
        ("git push *", "git ***", True),
        ("git push *", "make && …", True),
        ("git push *", None, True),
        ("git push:*", "git *** main", True),
        ("tool drop", "tool ***", True),
        ("tool drop", "tool '***'", True),
        ("tool drop", "tool *** --now", False),
        ("tool * --force", "tool ***", True),
        ("tool * --force", "tool *** --dry-run", False),
        ("curl https://a.test/admin*", "curl https://a.test/***", True),
        ("curl https://a.test/admin*", "curl https://b.test/***", False),
        ("rm *", "ls -l", False),
    ],
)
def test_what_stored_text_leaves_open(pattern, stored, unsettled):
    assert is_unsettled(pattern, stored) == unsettled


def replayed(home, command, rule):
    home.session().reach("a.test", command=command)
    settings = {"sandbox": {"enabled": True}, "permissions": {"deny": [rule]}}
    return home.json("replay", home.file("candidate.json", json.dumps(settings)))


@pytest.mark.parametrize(
    ("command", "rule", "expected"),
    [
        (f"git commit -m '{'fix it ' * 99}' && git push", "Bash(git push *)", ("breaks", 1, 0)),
        (f"git commit -m '{'fix it ' * 99}'", "Bash(git push *)", ("ok", 0, 0)),
        ("curl https://a.test/admin/x", "Bash(curl https://a.test/admin*)", ("unobservable", 2, 1)),
        ("ls a/b; " * 200 + "git push", "Bash(git push *)", ("unobservable", 2, 1)),
    ],
    ids=["shortened", "settled", "redacted", "cut"],
)
def test_replay_never_calls_what_it_cannot_see_safe(home, command, rule, expected):
    found = replayed(home, command, rule)
    assert (found["status"], found["exit"], len(found["unknown"])) == expected


def test_a_rule_that_is_in_force_today_raises_no_doubt(home):
    rule = "Bash(curl https://a.test/admin*)"
    home.settings({"permissions": {"deny": [rule]}})
    assert replayed(home, "curl https://a.test/x", rule)["status"] == "ok"
