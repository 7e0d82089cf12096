"""Each CLAUDE_CONFIG_DIR has a history of its own, in the one store."""

import shutil

import pytest

from tests.support.home import targets, verdict, wait_for
from tests.support.kernel import Event, apparmor
from tests.support.transcripts import Session


@pytest.fixture
def work(home):
    (home.path / "work/projects").mkdir(parents=True)
    return {"CLAUDE_CONFIG_DIR": str(home.path / "work")}


def test_hosts_denials_and_gaps_stay_in_their_profile(home, work):
    own, other = home.session(), Session(home.path / "work")
    own.reach("own.test")
    other.reach("work.test")
    other.refuse("refused.test")
    other.write(b"broken\n")
    for _ in range(2):
        assert [item["entry"] for item in home.json("propose", env=work)["allow"]] == ["work.test"]
        assert [item["entry"] for item in home.json("propose")["allow"]] == ["own.test"]
    assert verdict(home.report()) == ("ok", 0, 0)


def test_a_link_to_a_profile_is_that_profile(home):
    session = home.session()
    session.refuse("a.test")
    home.report()
    (home.path / "link").symlink_to(home.claude)
    report = home.report(env={"CLAUDE_CONFIG_DIR": str(home.path / "link")})
    assert (targets(report), report["complete"]) == ({"a.test:443": 1}, True)


def test_a_running_clients_capture_goes_to_its_own_profile(home, work):
    script = "echo '[SandboxDebug] User allowed: work.test:443' >&2; exec cat"
    home.env |= work
    with home.start("run", "--", "sh", "-c", script, stdin=-1, stdout=-3) as client:
        del home.env["CLAUDE_CONFIG_DIR"]
        wait_for(lambda: any(p.stat().st_size for p in home.state.glob("spool/*/verdicts.txt")))
        assert home.run("hosts", "--plain").stdout == ""
        assert home.run("hosts", "--plain", env=work).stdout == "work.test\n"
        client.stdin.close()


def test_init_opens_the_window_of_its_own_profile(home, work):
    home.run("init", "--apply", "--yes", env=work)
    assert home.json("hosts")["window"] == "7d"
    assert home.json("hosts", env=work)["window"].startswith("since")


@pytest.mark.parametrize("kernel_sees", [False, True])
@pytest.mark.parametrize("damage", ["typo", "no projects", "broken link", "unmounted project"])
def test_a_directory_that_is_not_there_is_never_zero(home, damage, kernel_sees):
    home.session().bash("ls")
    if kernel_sees:
        log = home.file("audit.log", Event(apparmor("/x", comm="cupsd")).log)
        home.configure(audit_log=log, journal_dir="/nonexistent", log_command="/nonexistent")
    home.run("run", "--", "true")
    if damage == "typo":
        home.env["CLAUDE_CONFIG_DIR"] = str(home.path / "typo")
    elif damage == "unmounted project":
        (home.claude / "projects/other").symlink_to(home.path / "unmounted/other")
    else:
        shutil.rmtree(home.claude / "projects")
        (home.claude / "debug").mkdir()
    if damage == "broken link":
        (home.claude / "projects").symlink_to(home.path / "unmounted")
    report = home.report()
    assert verdict(report) == ("unobservable", 2, None)
    assert report["sources"][0]["state"] == "unobservable"
