"""A real auditd and a real journald. The kernel's audit state is global, so these run in turn."""

import json
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.home import wait_for
from tests.support.lab import OBSERVER, Lab, sandbox
from tests.support.needs import PATH, ROOT, need, need_lab, need_tool

pytestmark = pytest.mark.xdist_group("audit")
ACCOUNT = "observer-audit"


def auditctl(*arguments):
    return subprocess.check_output(["auditctl", *map(str, arguments)], text=True)


def start(stack, script, directory):
    process = subprocess.Popen([ROOT / "tests/lab" / script, directory], stderr=subprocess.DEVNULL)
    stack.callback(process.wait)
    stack.callback(process.terminate)


@pytest.fixture
def logs():
    """A directory with audit/audit.log and journal/, recording the test account's denials."""
    need_lab()
    need_tool("auditd", "systemd-journald")
    before = dict(line.split(maxsplit=1) for line in auditctl("-s").splitlines())
    need(before["pid"] == "0" and before["enabled"] != "2", "no other audit daemon")
    uid = pwd.getpwnam(ACCOUNT).pw_uid
    printed = subprocess.check_output([OBSERVER, "audit-rules", "--uid", str(uid)], text=True)
    with ExitStack() as stack:
        # The lab replaces /tmp.
        top = Path(tempfile.mkdtemp(dir="/var/tmp"))
        stack.callback(shutil.rmtree, top)
        top.chmod(0o755)
        stack.callback(auditctl, "-e", before["enabled"])
        start(stack, "journald-private.sh", top / "journal")
        wait_for(lambda: list(top.glob("journal/*/system.journal")))
        start(stack, "auditd-private.sh", top / "audit")
        wait_for(lambda: "pid 0\n" not in auditctl("-s"))
        (top / "rules").write_text(printed)
        (top / "rules").chmod(0o600)
        stack.callback(auditctl, "-D", "-k", "observer")
        auditctl("-R", top / "rules")
        assert auditctl("-l").count(f"uid={uid} ") == 4
        yield top


def grant(top, *names):
    for name in names:
        subprocess.check_call(["chmod", "-R", "o+rX", top / name])


def config(top):
    return f'audit_log = "{top}/audit/audit.log"\njournal_dir = "{top}/journal"\n'


def test_a_silenced_write_is_shown_once_recorded_with_its_command(logs, tmp_path):
    grant(logs, "audit", "journal")
    lab = Lab(tmp_path / "lab", ACCOUNT)
    lab.put(".config/observer/config.toml", config(logs))
    silenced = "touch ~/outside.txt 2>/dev/null || true"
    steps = ["ls; git --version; python3 -c 1", silenced, "mkdir ~/loud"]
    lab.run(steps, sandbox(), after="sleep 1; observer report --json > ~/report.json")
    report = lab.output("report.json")
    found = {
        d["target"]: (d["count"], d["evidence"], d["command"], d["sources"])
        for d in report["denials"]
    }
    assert found == {
        "/home/dev/outside.txt": (1, "recorded", silenced, ["auditd", "journald"]),
        "/home/dev/loud": (1, "recorded", "mkdir ~/loud", ["auditd", "claude", "journald"]),
    }
    assert report["complete"]


def as_account(top, *arguments):
    account = pwd.getpwnam(ACCOUNT)
    home = top / "home"
    (home / ".claude/projects").mkdir(parents=True, exist_ok=True)
    os.chown(home, account.pw_uid, account.pw_gid)
    (home / "config.toml").write_text(config(top))
    env = {"HOME": str(home), "OBSERVER_CONFIG": str(home / "config.toml"), "PATH": PATH}
    private = ["unshare", "--pid", "--fork", "--mount-proc"]
    user = ["setpriv", "--reuid", ACCOUNT, "--regid", ACCOUNT, "--clear-groups"]
    argv = [*private, *user, OBSERVER, *arguments, "--json"]
    done = subprocess.run(argv, env=env, cwd=home, capture_output=True, text=True)
    return done.returncode, json.loads(done.stdout)


def test_no_access_and_a_quiet_window_is_unobservable_with_the_remedy(logs):
    status, report = as_account(logs, "report")
    journald = next(source for source in report["sources"] if source["name"] == "journald")
    assert (status, report["count"], journald["state"]) == (2, None, "unobservable")
    assert "Permission denied" in journald["reason"]
    assert "systemd-journal" in journald["remedy"] and "sources = " in journald["remedy"]
    grant(logs, "journal")
    assert as_account(logs, "report")[0] == 0


def test_the_daemons_canary_arrives_by_both_routes_and_is_not_counted(logs, tmp_path):
    grant(logs, "audit", "journal")
    lab = Lab(tmp_path / "lab", ACCOUNT)
    lab.put(".config/observer/config.toml", config(logs))
    after = "sleep 2; observer status --json > ~/status.json; observer report --all --json > ~/report.json"
    lab.run(["ls"], sandbox(), before="setsid observer daemon > ~/daemon.log 2>&1 &", after=after)
    canaries = {source["name"]: source["canary"] for source in lab.output("status.json")["sources"]}
    assert (canaries["journald"], canaries["auditd"]) == ("delivered", "delivered")
    assert lab.output("report.json")["count"] == 0
