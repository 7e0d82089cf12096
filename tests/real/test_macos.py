"""The real unified log and launchd. These load an agent, so they run only when asked for."""

import os
import pty
import subprocess
import sys

import pytest

from tests.support.home import targets, wait_for
from tests.support.kernel import tag

pytestmark = [
    pytest.mark.skipif(
        sys.platform != "darwin" or not os.environ.get("OBSERVER_TEST_MACOS"),
        reason="needs a Mac, and OBSERVER_TEST_MACOS=1",
    ),
    pytest.mark.xdist_group("launchd"),
]


def refuse_a_read(home):
    path = os.path.realpath(home.file("secret.txt", "x"))
    rule = f'(deny file-read-data (literal "{path}") (with message "{tag("cat secret.txt")}"))'
    argv = ["/usr/bin/sandbox-exec", "-p", f"(version 1)(allow default){rule}", "/bin/cat", path]
    assert subprocess.run(argv, capture_output=True).returncode == 1
    return path


def test_a_real_denial_is_reported(home):
    home.configure(sources=["unified-log"], tool_timeout=120)
    path = refuse_a_read(home)
    wait_for(lambda: path in targets(home.report("--window", "2m")), 120)


@pytest.mark.parametrize("terminal", [False, True], ids=["headless", "terminal"])
def test_the_sidecar_of_run_stores_the_verdicts_by_itself(home, terminal):
    """It loads psutil and SQLite, which can crash a process that has only forked."""
    verdict = "[SandboxDebug] User allowed: a.test:443"
    script = f"echo '{verdict}' >&2"
    stdout = subprocess.DEVNULL
    if terminal:
        line = f"$(date -u +%Y-%m-%dT%H:%M:%S.000Z) {verdict}"
        script = f'echo "{line}" > "$CLAUDE_CODE_DEBUG_LOGS_DIR/log.txt"'
        _, stdout = pty.openpty()
    client = home.start("run", "--", "sh", "-c", f"{script}; sleep 1; exit 3", stdout=stdout)
    assert client.wait() == 3
    wait_for(lambda: not list((home.state / "spool").iterdir()))
    assert home.run("hosts", "--plain").stdout.split() == ["a.test"]


def test_sandbox_check_tells_that_we_are_confined(home):
    report = home.report(prefix=["/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)"])
    assert report["exit"] == 2 and "sandbox_check" in report["reason"]


def test_the_agent_runs_and_its_canary_is_delivered(home):
    home.configure(sources=["unified-log"], tool_timeout=120, retention_days=1)
    try:
        assert home.run("service", "install").returncode == 0
        canary = wait_for(lambda: home.json("status")["sources"][0]["canary"], 180)
        assert canary == "delivered"
        assert (
            home.run("service", "restart").returncode
            == home.run("service", "status").returncode
            == 0
        )
    finally:
        assert home.run("service", "uninstall").returncode == 0
    wait_for(lambda: not home.json("status")["daemon"]["running"], 60)
