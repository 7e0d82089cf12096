"""A machine with Claude Code, Codex, or both."""

import re
import shutil
import sys

import pytest

from tests.observer.test_daemon import Daemon
from tests.support.codex_lab import proxied
from tests.support.home import targets, verdict, wait_for
from tests.support.needs import need
from tests.support.rollouts import Rollout

DAY = 86400


@pytest.fixture(autouse=True)
def every_agent(home):
    """The sources are left to be found, and the kernel's logs are not there."""
    nowhere = home.path / "nowhere"
    home.configure(journal_dir=nowhere, audit_log=nowhere, log_command=nowhere)


def states(report):
    found = {source["name"]: source["state"] for source in report["sources"]}
    return found["claude"], found["codex"]


def work(home, agent, host, refused=None):
    """Enough for a proposal."""
    for days in (3, 2, 1):
        if agent == "codex":
            thread = Rollout(home.path / ".codex", ago=days * DAY - 600)
        else:
            thread = home.session(ago=days * DAY - 600)
        for _ in range(8):
            thread.reach(host)
    if refused:
        (thread.refused if agent == "codex" else thread.refuse)(refused)


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_one_agent_alone_gets_a_normal_answer(home, agent):
    if agent == "codex":
        shutil.rmtree(home.claude)
    work(home, agent, "a.test")
    report = home.report("--window", "7d")
    assert verdict(report) == ("ok", 0, 0)
    assert states(report) == (
        ("absent", "observed") if agent == "codex" else ("observed", "absent")
    )
    assert home.run("events", "--window", "7d").returncode == 0
    hosts = home.json("hosts")
    assert (hosts["exit"], hosts["agent"], hosts["coverage"]) == (0, agent, 1)
    assert [host["host"] for host in hosts["hosts"]] == ["a.test"]


def test_with_neither_agent_nothing_can_be_said(home):
    shutil.rmtree(home.claude)
    assert verdict(home.report()) == ("unobservable", 2, None)


@pytest.mark.parametrize("fault", ["missing", "a file", "a dead link"])
@pytest.mark.parametrize("variable", ["CODEX_HOME", "CLAUDE_CONFIG_DIR"])
def test_a_directory_that_was_named_is_not_absent(home, variable, fault):
    work(home, "claude", "a.test")
    work(home, "codex", "a.test")
    named = home.path / "named"
    if fault == "a file":
        named.touch()
    elif fault == "a dead link":
        named.symlink_to("/mnt/nowhere")
    home.env[variable] = str(named)
    report = home.report("--window", "7d")
    assert verdict(report) == ("unobservable", 2, None) and "named" in report["reason"]
    assert home.run("events").returncode == home.run("hosts").returncode == 2


@pytest.mark.parametrize("link", [".codex", ".codex/sessions"])
def test_a_link_to_a_disk_that_is_not_mounted_is_not_absent(home, link):
    (home.path / link).parent.mkdir(exist_ok=True)
    (home.path / link).symlink_to("/mnt/nowhere")
    assert states(home.report()) == ("observed", "unobservable")


def test_an_agent_that_is_set_up_and_has_never_run_is_absent(home):
    home.env["CODEX_HOME"] = str(home.file("named/config.toml", "").parent)
    assert verdict(home.report()) == ("ok", 0, 0)


@pytest.fixture
def both(home):
    home.settings({"sandbox": {"enabled": True}})
    home.file(".codex/config.toml", proxied({"*": "allow"}))
    work(home, "claude", "claudes.test", "not-claudes.test")
    work(home, "codex", "codexs.test", "not-codexs.test")
    return home


def test_each_answer_names_the_agent(both):
    report = both.report("--window", "7d")
    denials = {denial["target"]: denial for denial in report["denials"]}
    assert {name: denial["agent"] for name, denial in denials.items()} == {
        "not-claudes.test:443": "claude",
        "not-codexs.test": "codex",
    }
    assert "allowedDomains" not in denials["not-codexs.test"]["remedy"]
    assert {name: counts["sandboxed"] for name, counts in report["agents"].items()} == {
        "claude": 25,
        "codex": 25,
    }
    hosts = {host["host"]: host["agent"] for host in both.json("hosts")["hosts"] if host["reached"]}
    assert hosts == {"claudes.test": "claude", "codexs.test": "codex"}
    named = {
        "report": r"not-codexs\.test.* Codex",
        "events": r"not-codexs\.test.*\[codex\]",
        "hosts": r"(?s)Claude Code\n.*claudes\.test.*\nCodex\n.*codexs\.test",
    }
    for command, pattern in named.items():
        assert re.search(pattern, both.run(command, "--window", "7d").stdout), command
    assert targets(both.report("--window", "7d", "--source", "codex")) == {"not-codexs.test": 1}


@pytest.mark.parametrize(("agent", "other"), [("claude", "codex"), ("codex", "claude")])
def test_one_agents_hosts_reach_the_others_list_only_through_review(both, agent, other):
    proposal = both.json("propose", "--agent", agent)
    assert [row["entry"] for row in proposal["allow"]] == [f"{agent}s.test"]
    review = {row["entry"]: row["why"] for row in proposal["review"]}
    assert review.keys() == {f"{other}s.test", f"not-{agent}s.test"}
    assert review[f"not-{agent}s.test"].startswith("only ever refused")
    assert f"{other}s.test" not in str(proposal["settings"])
    accepted = both.json("propose", "--agent", agent, "--accept", f"{other}s.test")
    assert f"{other}s.test" in str(accepted["settings"])


def test_one_agents_coverage_does_not_vouch_for_the_other(both):
    (both.path / ".codex/app-server-daemon/daemon.stderr.log").unlink()
    hosts = both.json("hosts")
    assert {each["agent"]: each["coverage"] for each in hosts["agents"]} == {
        "claude": 1,
        "codex": 0,
    }
    assert "UNOBSERVABLE" in both.run("hosts").stderr
    assert both.json("propose", "--agent", "codex")["exit"] == 2
    assert both.json("propose", "--agent", "claude")["exit"] == 0


def test_one_agents_sandbox_does_not_vouch_for_the_others_commands(home):
    home.session().bash("ls")
    Rollout(home.path / ".codex", prefixes=None).run("ls")
    assert verdict(home.report()) == ("unobservable", 2, None)


@pytest.fixture
def daemon(home):
    # The daemon runs no `log_command` that a command could have chosen.
    need(sys.platform == "linux", "Linux")
    home.configure(journal_dir=home.path / "nowhere", audit_log=home.path / "nowhere")
    running = Daemon(home)
    yield running
    running.kill()


def test_the_daemon_follows_both_agents(home, daemon):
    thread = Rollout(home.path / ".codex", ago=5)
    daemon.start()
    home.session(ago=2).refuse("claude.test")
    thread.refused("refused.test")
    thread.reach("reached.test")
    wait_for(lambda: daemon.stored() == ["claude.test:443", "reached.test:443", "refused.test"])


def test_the_daemon_takes_up_an_agent_that_is_first_run_later(home, daemon):
    daemon.start()
    Rollout(home.path / ".codex", ago=5).refused("later.test")
    wait_for(lambda: daemon.stored() == ["later.test"])
