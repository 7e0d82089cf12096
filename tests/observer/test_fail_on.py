import pytest

from tests.support.home import verdict

WRITE = "touch: cannot touch '/opt/x': Read-only file system\n"


def refused_host(session):
    session.refuse("a.test")


def refused_write(session):
    session.bash("touch /opt/x", WRITE, failed=True)


def alarm(session):
    session.refuse("paste.test", reason="host is on the deny list")


def gap(session):
    refused_host(session)
    session.write(b'{"type":"user","toolUseResult":{"stdout":"x"},"tool_result" broken\n')


@pytest.mark.parametrize(
    ("work", "kinds", "code"),
    [
        (refused_host, "network", 1),
        (refused_host, "file-write", 0),
        (refused_host, "alarm", 0),
        (refused_write, "network, file-write", 1),
        (refused_write, "network,alarm", 0),
        (alarm, "alarm", 1),
        (gap, "network", 1),
        (gap, "alarm", 2),
    ],
)
def test_only_the_named_kinds_fail_and_blindness_still_does(home, work, kinds, code):
    work(home.session())
    assert verdict(home.report("--fail-on", kinds))[:2] == ("violations", code)


def test_work_outside_the_sandbox_is_still_skipped(home):
    home.session(policy=None).unsandboxed("ls")
    assert verdict(home.report("--fail-on", "alarm")) == ("skipped", 3, None)


@pytest.mark.parametrize("kinds", ["netwrok", "", "alarm,"])
def test_a_misspelt_kind_is_wrong_usage(home, kinds):
    done = home.run("report", "--fail-on", kinds)
    assert done.returncode == 4 and "--fail-on" in done.stderr
