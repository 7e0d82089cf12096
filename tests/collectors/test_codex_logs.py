"""The logs of Codex's proxy: the hosts that they show, and the turns that they vouch for."""

import json
import shutil
import time

import pytest

from collectors.codex.loglines import CALLS, STARTS
from tests.support.home import targets, verdict
from tests.support.rollouts import Rollout, age, blocked


def hosts(home, *arguments):
    found = home.json("hosts", *arguments)
    return {f"{h['host']}:{h['ports'][0]}": (h["reached"], h["denied"]) for h in found["hosts"]}


def share(home):
    return home.json("hosts")["coverage"]


def test_a_refusal_in_the_rollout_and_the_log_counts_once_and_has_its_port(home, thread):
    thread.reach("a.test")
    thread.refused("b.test", logged=True)
    thread.refused("b.test", logged=True)
    both = [("c.test", "deny", "not_allowed"), ("d.test", "deny", "denied")]
    thread.rules([["fetch"]])
    thread.run("fetch", blocked("c.test"), -1, both)
    thread.run("npm ci", "rejected by user", -1, [("e.test", "deny", "not_allowed", "decider")])
    refused = {"b.test:443": 2, "c.test:443": 1, "d.test:443": 1, "e.test:443": 1}
    assert targets(home.report()) == refused
    assert hosts(home) == {"a.test:443": (1, 0)} | {host: (0, n) for host, n in refused.items()}
    assert hosts(home, "--from", thread.path, "--from", thread.log) == hosts(home)


def test_a_host_that_was_allowed_for_good_is_in_the_rollout(home, thread):
    for role, name in (("developer", "always"), ("user", "typed"), ("assistant", "said")):
        text = f"Allowed network rule saved in execpolicy (allowlist): {name}.test"
        thread.row("response_item", type="message", role=role, content=[{"text": text}])
    found = home.json("hosts")["hosts"]
    assert [(host["host"], host["approved"]) for host in found] == [("always.test", 1)]


def test_a_verdict_vouches_for_its_own_turn_alone(home, codex, thread):
    thread.run("ls")
    assert share(home) == 0
    thread.reach("a.test")
    thread.run("ls")
    assert share(home) == 1
    thread.turn()
    thread.run("curl https://resumed-elsewhere.test")
    Rollout(codex).run("ls")
    assert share(home) == 3 / 5


@pytest.mark.parametrize(("has_proxy", "expected"), [(True, 1), (False, 0)])
def test_a_thread_that_connects_nowhere_is_covered_once_its_proxy_starts(
    home, thread, has_proxy, expected
):
    for turn in range(2):
        thread.time += 30
        thread.turn()
        thread.logged(CALLS, f"ToolCall: exec thread_id={thread.id}")
        if has_proxy and turn == 0:
            thread.logged(STARTS, "SOCKS5 proxy listening on 127.0.0.1:4000")
        thread.run("ls")
    assert share(home) == expected


def test_a_client_that_drops_verdicts_shows_hosts_and_vouches_for_none(home, thread):
    thread.logged(CALLS, f'ToolCall: exec_command {{"cmd": "ls"}} thread_id={thread.id}')
    thread.logged(STARTS, "SOCKS5 proxy listening on 127.0.0.1:4000")
    thread.reach("a.test")
    message = json.dumps(blocked("b.test"))
    error = f"exec_command failed for `sh -lc 'make'`: ProcessFailed {{ message: {message} }}"
    thread.output(thread.call(cmd="make"), error)
    thread.log.write_text(thread.log.read_text().replace("0.177.4", "0.150.0"))
    found = home.json("hosts")
    assert {host["host"] for host in found["hosts"]} == {"a.test", "b.test"}
    assert found["coverage"] == 0


def restart(thread, kept=None):
    thread.log.with_name(f"{thread.log.name}.previous").write_bytes(thread.log.read_bytes()[kept:])
    thread.log.write_bytes(b"")


def test_a_restart_of_the_daemon_loses_and_doubles_nothing(home, thread):
    thread.reach("a.test")
    home.report()
    thread.reach("b.test")
    restart(thread)
    thread.reach("c.test")
    expected = {f"{name}.test:443": (1, 0) for name in "abc"}
    assert hosts(home) == expected and home.report()["complete"]
    shutil.rmtree(home.state)
    assert hosts(home) == expected


def test_lines_that_a_restart_took_unread_are_a_gap(home, thread):
    thread.reach("a.test")
    age(thread.log, time.time() - thread.time)
    home.report()
    thread.reach("lost.test")
    size = thread.log.stat().st_size
    thread.reach("b.test")
    restart(thread, size)
    assert set(hosts(home)) == {"a.test:443", "b.test:443"}
    assert "a restart emptied" in home.report()["reason"]


def test_the_log_of_a_client_with_no_daemon_is_where_the_settings_say(home, codex, thread):
    (codex / "config.toml").write_text('log_dir = "~/logs"\n')
    thread.log = home.path / "logs/codex-tui.log"
    thread.reach("a.test")
    assert hosts(home) == {"a.test:443": (1, 0)}


def test_a_saved_log_without_verdicts_is_unobservable(home, thread):
    thread.logged("codex_core::tools", "something else")
    report = home.report("--from", thread.log)
    assert verdict(report) == ("unobservable", 2, None) and "RUST_LOG" in report["reason"]
