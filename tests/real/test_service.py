import json
import subprocess

from tests.support.lab import OBSERVER, sandbox
from tests.support.needs import LAB, PATH, ROOT, need_lab

SCRIPT = """
set -e
claude='/run/home/my %h $claude "dir"'
mkdir -p "$claude/projects/p" '/run/home/my venv' /run/home/.config/observer
echo 'sources = ["claude", "journald"]' > /run/home/.config/observer/config.toml
chown -R observer-lab /run/home
mount --bind {lab}/venv '/run/home/my venv'
observer() {{ as_user CLAUDE_CONFIG_DIR="$claude" '/run/home/my venv/bin/python' -P -m observer "$@"; }}
main_pid() {{ as_user systemctl --user show --property MainPID --value observer; }}
until_true() {{ for _ in $(seq 150); do eval "$1" && return; sleep 0.1; done; echo "never: $1"; return 1; }}
cd /

observer service install
first=$(main_pid)
observer service install
[ "$(main_pid)" = "$first" ]
observer service status
as_user systemd-analyze --user verify /run/home/.config/systemd/user/observer.service

install -o observer-lab '{transcript}' "$claude/projects/p/a.jsonl"
until_true 'grep -qa a.test:443 /run/home/.local/state/observer/store.db'
rm "$claude/projects/p/a.jsonl"

kill -KILL "$first"
until_true '[ "$(main_pid)" != "$first" ] && observer service status > /dev/null'
until_true 'observer status --json | grep -q "running.:true"'
observer status --json > '{out}/status.json'
observer service restart

observer service uninstall
[ "$(main_pid)" = 0 ]
[ -z "$(find /run/home/.config/systemd -name observer.service)" ]
observer report --json > '{out}/report.json' || true
"""
RECEIVER = """
from pathlib import Path
from tests.support.home import wait_for
from tests.support.otlp import Receiver

receiver = Receiver()
url = receiver.url.replace("127.0.0.1", "localhost")
Path("/run/config.toml").write_text(f'sources = ["claude"]\\notlp_endpoint = "{url}"')
wait_for(lambda: receiver.taken, 30)
"""
SENDING = """
set -e
ip link set lo up
PYTHONPATH='{root}' '{receiver}' &
receiver=$!
as_user mkdir -p /run/home/.claude/projects
for _ in $(seq 100); do [ -s /run/config.toml ] || sleep 0.1; done
cd /
as_user OBSERVER_CONFIG=/run/config.toml {lab}/venv/bin/python -P -m observer service install
wait $receiver
"""


def test_the_unit_lets_the_otlp_sink_reach_its_endpoint(home):
    need_lab()
    receiver = home.program("receiver", RECEIVER)
    script = home.file("script.sh", SENDING.format(lab=LAB, root=ROOT, receiver=receiver))
    argv = [ROOT / "tests/lab/user-systemd.sh", "observer-lab", script]
    done = subprocess.run(argv, env={"PATH": PATH}, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_unit_under_a_real_user_systemd(home):
    need_lab()
    session = home.session()
    session.refuse("a.test")
    script = home.file("script.sh", SCRIPT.format(lab=LAB, transcript=session.path, out=home.path))
    argv = [ROOT / "tests/lab/user-systemd.sh", "observer-lab", script]
    done = subprocess.run(
        argv, env={"PATH": PATH, "JOURNAL_GROUP": "1"}, capture_output=True, text=True, timeout=120
    )
    assert done.returncode == 0, done.stdout + done.stderr
    status, report = (
        json.loads((home.path / f"{name}.json").read_text()) for name in ("status", "report")
    )
    assert [source["state"] for source in status["sources"]] == ["observed", "observed"]
    assert [denial["target"] for denial in report["denials"]] == ["a.test:443"]


def test_an_agent_in_the_sandbox_gets_an_answer_only_while_the_daemon_is_up(lab):
    ask = "sleep 1; observer report --json; echo exit=$?"
    start = f"setsid {OBSERVER} daemon > ~/daemon.log 2>&1 & sleep 1"
    results = lab.run(
        ["curl -sS https://a.test/", ask], sandbox(strictAllowlist=True), before=start
    )
    assert results[1]["sandboxed"] and results[1]["text"].endswith("exit=1")
    report = json.loads(results[1]["text"].splitlines()[0])
    assert [denial["target"] for denial in report["denials"]] == ["a.test:443"]
    (result,) = lab.run([ask])
    assert result["text"].endswith("exit=2") and '"count":null' in result["text"]
