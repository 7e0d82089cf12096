"""`observer run -- codex exec`, around a stand-in that writes what the real one does."""

import signal
import subprocess
import time
from datetime import UTC, datetime

import pytest

from collectors.codex.loglines import DIRECTIVES, VERDICTS
from observer.agents.codex.recorder import VerdictSieve
from tests.support.home import wait_for
from tests.support.rollouts import Rollout, verdict

CLIENT = """
import datetime, os, sys, time
now = datetime.datetime.now(datetime.UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
print(os.environ.get("RUST_LOG"), flush=True)
os.write(2, f"before\\n{now}  INFO codex_otel.network_proxy: {os.environ['LINE']}\\nno end".encode())
time.sleep(float(sys.argv[2]))
sys.exit(7)
"""


@pytest.fixture
def client(home):
    home.configure(sources=["codex"])
    home.env["LINE"] = verdict(Rollout(home.path / ".codex").id, "a.test")
    return home.program("bin/codex", CLIENT)


def reached(home):
    return {host["host"]: host["reached"] for host in home.json("hosts")["hosts"]}


@pytest.mark.parametrize(
    ("variable", "dotenv", "is_shown"),
    [(None, None, False), ("warn", None, False), ("info", None, True), (None, DIRECTIVES, True)],
)
def test_only_lines_that_the_user_did_not_ask_for_are_hidden(
    home, client, variable, dotenv, is_shown
):
    if dotenv:
        home.file(".codex/.env", f"OTHER=1\nexport RUST_LOG='{dotenv}'\n")
    done = home.run("run", "--", client, "exec", 0, env={"RUST_LOG": variable} if variable else {})
    assert done.returncode == 7 and done.stdout.startswith(variable or "")
    assert (DIRECTIVES in done.stdout) != is_shown
    assert ("a.test" in done.stderr) if is_shown else (done.stderr == "before\nno end")
    assert reached(home) == {"a.test": 1}
    wait_for(lambda: reached(home) and not any((home.state / "spool").iterdir()))
    assert b"EMAIL-TEXT" not in home.stored_bytes()


def test_a_signal_ends_it_as_it_would_the_client(home, client):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with home.start("run", "--", client, "exec", 60, **pipes) as run:
        assert run.stderr.readline() == b"before\n"
        run.terminate()
        assert run.stderr.read() == b"no end" and run.wait() == -signal.SIGTERM
    assert reached(home) == {"a.test": 1}


def line(host, moment):
    stamp = datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return f"\x1b[2m{stamp}\x1b[0m \x1b[32m INFO\x1b[0m {VERDICTS}: {verdict('t', host)}\n".encode()


@pytest.mark.parametrize("size", [1, 7, 4096, 10**6])
def test_any_split_of_stderr_gives_the_same_result(tmp_path, size):
    sieve, now = VerdictSieve(tmp_path, "error"), time.time()
    printed = line("old.test", now - 60) + line("future.test", now + 60) + b"\xff" * 9000 + b"\n"
    stream = printed + b"half " + line("a.test", now) + b"a line\nrest"
    pieces = [sieve(stream[at : at + size]) for at in range(0, len(stream) + size, size)]
    assert b"".join(pieces) == printed + b"half a line\nrest"
    (kept,) = (tmp_path / "verdicts.log").read_text().splitlines()
    assert "a.test" in kept and "EMAIL-TEXT" not in kept


def evidence(home, *given):
    return {host["host"]: host["evidence"] for host in home.json("hosts", *given)["hosts"]}


@pytest.mark.parametrize("has_rollout", [True, False])
def test_a_verdict_that_a_command_may_have_printed_is_only_inferred(home, has_rollout):
    home.configure(sources=["codex"])
    thread, run = Rollout(home.path / ".codex"), home.state / "spool/1-1"
    run.mkdir(parents=True)
    sieve, now = VerdictSieve(run, "error"), time.time()
    printed = line("printed.test", now + 0.000_01)
    thread.run("./print", printed.decode())
    stderr = [f"\x1b[1msession id:\x1b[0m {thread.id}\n".encode(), line("a.test", now), printed]
    stderr += [b"x\n" * 9000, line("amid.test", now) + b"x" * 2000 + b"\n"]
    for piece in [*stderr, line("later.test", now)]:
        time.sleep(0.3 * (b"amid" in piece or b"later" in piece))
        sieve(piece)
    if not has_rollout:
        thread.path.unlink()
    sure = ["a.test", "later.test"] if has_rollout else []
    doubted = dict.fromkeys(["a.test", "later.test", "printed.test", "amid.test"], "inferred")
    assert evidence(home) == doubted | dict.fromkeys(sure, "recorded")
    proposal = home.json("propose", "--agent", "codex")
    assert sorted(item["entry"] for item in proposal["allow"]) == sure
    assert home.run("hosts", "--plain").stdout.split() == sure

    # Saved, only the stderr of `--json` can be believed: it has no header, and no output.
    assert evidence(home, "--from", home.file("all", b"".join(stderr[:2]))) == {
        "a.test": "inferred"
    }
    assert evidence(home, "--from", home.file("logs", stderr[1])) == {"a.test": "recorded"}


@pytest.mark.parametrize("padding", [verdict("t", "pad.test"), "x" * 500])
def test_printed_log_lines_do_not_hide_how_long_an_output_is(home, padding):
    home.configure(sources=["codex"])
    thread, run, now = Rollout(home.path / ".codex"), home.state / "spool/1-1", time.time()
    run.mkdir(parents=True)
    kept = f"{line('', now + 0.000_01).decode().partition(': ')[0]}: {padding}\n" * 60
    thread.run("./print", kept)
    VerdictSieve(run, "error")(f"session id: {thread.id}\n{kept}".encode() + line("cut.test", now))
    assert evidence(home)["cut.test"] == "inferred"
