"""The real daemon on a machine with Claude Code, Codex, or both."""

import json
import shutil
import sqlite3
import sys
import time
from contextlib import closing

import pytest

from tests.observer import test_alerts, test_daemon
from tests.observer.test_alerts import drain, live, stop
from tests.observer.test_daemon import PATIENCE
from tests.support import otlp
from tests.support.home import wait_for
from tests.support.rollouts import Rollout

daemon, receiver = test_daemon.daemon, test_alerts.receiver
pytestmark = pytest.mark.skipif(sys.platform == "darwin", reason="it would read the unified log")
SETTINGS = """default_permissions = "work"
[features]
network_proxy = true
[permissions.work]
extends = ":workspace"
[permissions.work.network]
enabled = true
[permissions.work.network.domains]
"*.codex-denied.test" = "deny"
[permissions.work.filesystem]
"~/config.toml" = "read"
"~/safe" = "read"
"""


def codex(home, **options):
    if not (home.path / ".codex" / "config.toml").exists():
        home.file(".codex/config.toml", SETTINGS)
    return Rollout(home.path / ".codex", **{"ago": 0} | options)


@pytest.fixture
def only_agents(home, receiver):
    """With no `sources`, the daemon takes what the machine has. These keep its own logs out."""

    def configure(**keys):
        nothing = home.path / "no journal"
        nothing.mkdir(exist_ok=True)
        logs = {"journal_dir": nothing, "audit_log": nothing / "audit.log"}
        home.configure(alert_command=[receiver.path], log_denials=True, **logs, **keys)

    configure()
    return configure


def agents(daemon):
    names = {source["name"] for source in daemon.beat()["sources"]}
    return names & {"claude", "codex"}


def logged(daemon):
    return [(record["agent"], record["target"]) for record in daemon.records("denial")]


def test_an_agent_that_appears_later_reaches_every_sink(home, daemon, receiver, only_agents):
    endpoint = otlp.Receiver()
    only_agents(otlp_endpoint=endpoint.url)
    daemon.start()
    assert agents(daemon) == {"claude"}
    assert drain(home, receiver) == []
    rollout = codex(home)
    rollout.refused("a.codex-denied.test")
    receiver.await_target("a.codex-denied.test")
    wait_for(lambda: ("codex", "a.codex-denied.test") in logged(daemon), PATIENCE)
    wait_for(lambda: "a.codex-denied" in str(otlp.current(endpoint.taken, "day")), PATIENCE)
    endpoint.close()
    verdicts = otlp.current(endpoint.taken, "verdict")
    (record,) = (record for record in verdicts if record["observer.agent"] == "codex")
    assert record["conversation.id"] == rollout.id and agents(daemon) == {"claude", "codex"}
    assert not [
        gap for gap in otlp.current(endpoint.taken, "gap") if gap["observer.source"] == "codex"
    ]


def test_a_machine_with_only_codex_is_not_blind_to_claude(home, daemon, receiver, only_agents):
    shutil.rmtree(home.claude)
    codex(home)
    daemon.start()
    codex(home).refused("a.codex-denied.test")
    receiver.await_target("a.codex-denied.test")
    assert agents(daemon) == {"codex"} and not home.claude.exists()
    unit = home.run("service", "install", "--dry-run", "--manager", "systemd").stdout
    assert "CODEX_HOME" in unit and "CLAUDE_CONFIG_DIR" not in unit


def test_each_agent_is_judged_under_its_own_settings(home, daemon, receiver, only_agents):
    codex(home)
    daemon.start()
    for host in ("a.denied.test", "a.codex-denied.test"):
        codex(home).refused(host)
    live(home).refuse("b.denied.test", "b.codex-denied.test")
    wait_for(lambda: len(logged(daemon)) == 4, PATIENCE)
    alarms = sorted(target for kind, target in drain(home, receiver) if kind == "alarm")
    assert alarms == ["a.codex-denied.test", "b.denied.test:443"]
    home.file(".codex/config.toml", 'sandbox_mode = "danger-full-access"\n')
    wait_for(lambda: ("sandbox-off", None) in receiver.told(), PATIENCE)
    assert receiver.alerts()[-1]["events"][0]["agent"] == "codex"


def test_an_upgrade_keeps_the_outbox_and_tells_no_history(home, daemon, receiver, only_agents):
    home.configure(sources=["claude"], alert_command=[receiver.path], log_denials=True)
    (receiver.directory / "fail").touch()
    daemon.start()
    live(home).refuse("waiting.denied.test")
    wait_for(lambda: receiver.calls("fail"), PATIENCE)
    stop(daemon)
    as_first_released(home)
    codex(home, ago=600).refused("old.codex-denied.test")
    home.session(ago=600).refuse("down.denied.test")
    (receiver.directory / "fail").unlink()
    only_agents()
    daemon.start()
    wait_for(lambda: "old.codex-denied.test" in daemon.stored(), PATIENCE)
    told = drain(home, receiver)
    assert told == [("alarm", "waiting.denied.test:443"), ("alarm", "down.denied.test:443")]
    assert "codex" not in dict(logged(daemon))


def as_first_released(home):
    """Sinks that were switched on a day ago, and whose cursors know of no second agent."""
    with closing(sqlite3.connect(home.state / "store.db")) as db, db:
        rows = db.execute("SELECT name, state FROM cursors WHERE source = 'sinks'").fetchall()
        for name, state in rows:
            old = json.loads(state)
            if isinstance(old, list):
                old = [time.time() - 86400, old[1]]
            else:
                del old["others"], old["trouble"]
            query = "UPDATE cursors SET state = ? WHERE source = 'sinks' AND name = ?"
            db.execute(query, (json.dumps(old).encode(), name))


def test_alerts_wait_while_codex_could_write_the_config(home, daemon, receiver, only_agents):
    home.file(".codex/config.toml", 'sandbox_mode = "workspace-write"\n')
    codex(home)
    daemon.start()
    live(home).refuse("a.denied.test")
    wait_for(lambda: daemon.records("alert not delivered"), PATIENCE)
    assert "for Codex" in home.json("status")["sinks"][0]["reason"] and not receiver.calls()
    home.file(".codex/config.toml", SETTINGS)
    receiver.await_target("a.denied.test:443")
