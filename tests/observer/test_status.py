"""Nothing that observer failed to look at may come out as "ok, 0"."""

import time

import pytest

from observer.report.status import decide
from tests.support.home import targets, verdict
from tests.support.transcripts import stamp


@pytest.mark.parametrize(
    ("fault", "shortcomings", "seen", "sandboxed", "unsandboxed", "unknown", "expected"),
    [
        (None, [], 0, 0, 0, 0, ("ok", 0, True)),
        (None, [], 0, 1, 1, 0, ("ok", 0, True)),
        (None, [], 0, 1, 0, 1, ("ok", 0, True)),
        (None, [], 0, 0, 0, 1, ("unobservable", None, False)),
        (None, [], 0, 0, 1, 1, ("unobservable", None, False)),
        (None, [], 0, 0, 1, 0, ("skipped", None, True)),
        (None, ["gap"], 0, 1, 0, 0, ("unobservable", None, False)),
        (None, ["gap"], 0, 0, 1, 0, ("unobservable", None, False)),
        (None, ["gap"], 2, 1, 0, 0, ("violations", 2, False)),
        (None, [], 2, 0, 1, 1, ("violations", 2, True)),
        ("confined", [], 2, 1, 0, 0, ("unobservable", None, False)),
    ],
)
def test_the_status(fault, shortcomings, seen, sandboxed, unsandboxed, unknown, expected):
    commands = {"sandboxed": sandboxed, "unsandboxed": unsandboxed, "unknown": unknown}
    status = decide(fault, shortcomings, seen, commands)
    assert (status.name, status.count, status.complete) == expected


@pytest.mark.parametrize("command", ["./observer probe", "observer probe --json 2>&1"])
def test_a_command_that_calls_itself_the_probe_hides_nothing(home, command):
    home.session().bash(command, refused=["a.test:443", "observer-probe.invalid:80"])
    assert targets(home.report()) == {"a.test:443": 1}


@pytest.mark.parametrize("option", ["--window", "--since", "--until"])
def test_a_bad_time_names_its_option(home, option):
    done = home.run("report", option, "nonsense")
    assert done.returncode == 4 and f"{option}: 'nonsense'" in done.stderr


@pytest.mark.parametrize(
    ("retry", "paired"),
    [
        ("docker ps", True),
        ("cd x && docker ps --all 2>&1 | tail", True),
        ("curl --unix-socket /var/run/docker.sock http://d/", True),
        ("docker build .", False),
        ("go get a.test/module", False),
    ],
)
def test_a_retry_is_paired_only_with_the_same_work(home, retry, paired):
    session = home.session()
    session.bash(
        "docker ps", "dial unix /var/run/docker.sock: socket: operation not permitted", True
    )
    session.unsandboxed(retry, retry=True)
    assert bool(home.report()["unsandboxed"][0]["after_denial"]) == paired


def test_saved_evidence_meets_one_policy_in_report_and_propose(home):
    home.settings({"sandbox": {"enabled": True, "network": {"deniedDomains": ["a.test"]}}})
    session = home.session(mode="dontAsk")
    session.refuse("a.test", reason="user denied")
    report = home.report("--from", session.path)
    assert verdict(report) == ("violations", 1, 1) and "deny list" in report["denials"][0]["remedy"]
    assert home.json("propose", "--from", session.path)["never"][0]["entry"] == "a.test"


def test_a_project_is_the_same_through_a_link(home):
    link = home.path / "link"
    link.symlink_to(home.project)
    home.session(cwd=home.project).refuse("real.test")
    home.session(cwd=link).refuse("linked.test")
    for name in (link, home.project):
        assert set(targets(home.report("--project", name))) == {"real.test:443", "linked.test:443"}


@pytest.mark.parametrize(
    "narrow", [("--session", "nope"), ("--project", "nope"), ("--project", ".")]
)
def test_a_filter_that_matches_no_work_is_not_ok(home, narrow):
    home.session().reach("a.test")
    report = home.report(*narrow)
    assert verdict(report) == ("unobservable", 2, None) and narrow[0] in report["reason"]
    assert home.run("events", *narrow).returncode == home.run("hosts", *narrow).returncode == 2


def test_a_known_session_or_project_that_was_idle_is_ok(home):
    home.session(ago=7200, cwd="/home/dev/idle").bash("ls")
    talking = home.session()
    assert verdict(home.report("--project", "idle")) == ("ok", 0, 0)
    assert verdict(home.report("--session", talking.id[:8])) == ("ok", 0, 0)


@pytest.mark.parametrize(
    ("fate", "complete"), [("deleted", False), ("moved", True), ("cleaned up", True)]
)
def test_a_transcript_that_is_gone_may_have_grown(home, fate, complete):
    session = home.session(ago=31 * 86400 if fate == "cleaned up" else 300)
    session.bash("ls")
    session.age()
    home.report("--window", "40d")
    if fate == "moved":
        session.path.parent.rename(session.path.parent.with_name("renamed"))
    else:
        session.path.unlink()
    for _ in range(2):
        assert home.report()["complete"] == complete
    assert home.report("--since", stamp(time.time() - 0.01))["complete"]
