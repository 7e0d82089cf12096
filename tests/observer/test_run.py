"""`observer run`, around small scripts that stand in for the client."""

import os
import pty
import signal
import subprocess

import psutil
import pytest

from observer.wrapper.stderr import Splitter
from tests.support.home import wait_for

VERDICT = "[SandboxDebug] User allowed: a.test:443"


def run(home, script, **options):
    return home.run("run", "--", "sh", "-c", script, **options)


def reached(home):
    return home.run("hosts", "--plain").stdout.split()


def spool_is_empty(home):
    return not list((home.state / "spool").iterdir())


def sidecar_of(home):
    (run_dir,) = (home.state / "spool").iterdir()
    return int(
        wait_for(lambda: (run_dir / "sidecar").exists() and (run_dir / "sidecar").read_text())
    )


def test_streams_arguments_and_status_are_the_clients(home):
    script = 'cat; printf "%s|" "$@"; echo err >&2; printf "no newline" >&2; exit 7'
    done = home.run("run", "--", "sh", "-c", script, "sh", "--help", "--", "a b", input="in\n")
    assert (done.stdout, done.stderr, done.returncode) == (
        "in\n--help|--|a b|",
        "err\nno newline",
        7,
    )
    assert home.run("run", "sh", "-c", "exit 3").returncode == 3
    assert home.run("run", "--", "no-such-client").returncode == 127


def test_the_client_has_our_pid_and_default_signals(home):
    process = home.start("run", "--", "sh", "-c", "echo $$; exec sleep 30", stdout=subprocess.PIPE)
    assert int(process.stdout.readline()) == process.pid
    assert psutil.Process(process.pid).children() == []
    process.send_signal(signal.SIGPIPE)
    assert process.wait() == -signal.SIGPIPE


def test_only_verdicts_are_kept_and_the_raw_files_go(home):
    raw = "[SandboxDebug] [request-filter] allow GET http://a.test/?t=hunter2"
    script = f"""echo hunter2 > "$CLAUDE_CODE_DEBUG_LOGS_DIR/log.txt"
        ls -ld "$CLAUDE_CODE_DEBUG_LOGS_DIR"; printf '%s\n' one '{raw}' '{VERDICT}' two >&2"""
    done = run(home, script)
    assert done.stderr == "one\ntwo\n" and done.stdout.startswith("drwx------")
    wait_for(lambda: spool_is_empty(home))
    assert reached(home) == ["a.test"] and b"hunter2" not in home.stored_bytes()


def test_a_user_who_asked_for_the_debug_lines_gets_them(home):
    assert run(home, f"echo '{VERDICT}' >&2", env={"SRT_DEBUG": "1"}).stderr == VERDICT + "\n"
    assert reached(home) == ["a.test"]


def on_terminal(home, script, *arguments):
    _, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    return home.start("run", "--", "sh", "-c", script, "sh", *arguments, **streams)


def test_a_terminal_is_left_alone_and_the_users_own_log_is_read_and_kept(home):
    line = f"$(date -u +%Y-%m-%dT%H:%M:%S.000Z) [ERROR] console.error: {VERDICT}"
    script = f'test -t 0 -a -t 1 -a -t 2 && echo "{line}" > "$2"'
    assert on_terminal(home, script, "--debug-file", "mine.log").wait() == 0
    wait_for(lambda: spool_is_empty(home))
    assert reached(home) == ["a.test"] and (home.project / "mine.log").exists()
    assert on_terminal(home, 'test -z "$CLAUDE_CODE_DEBUG_LOGS_DIR"', "--debug").wait() == 0


def test_rotation_takes_no_verdict(home):
    script = """cd "$CLAUDE_CODE_DEBUG_LOGS_DIR"
    for name in a b c; do
      echo "$(date -u +%Y-%m-%dT%H:%M:%S.000Z) [SandboxDebug] User allowed: $name.test:443" > log.txt
      yes filler | head -c 3000000 >> log.txt; sleep 1; mv log.txt log.1.txt; sleep 0.3
    done"""
    assert on_terminal(home, script).wait() == 0
    assert reached(home) == ["a.test", "b.test", "c.test"]


def test_killing_everything_loses_no_verdict_already_written(home):
    client = home.start(
        "run", "--", "sh", "-c", f"echo '{VERDICT}' >&2; exec sleep 30", stdout=subprocess.DEVNULL
    )
    wait_for(lambda: any(path.stat().st_size for path in home.state.glob("spool/*/verdicts.txt")))
    sidecar = psutil.Process(sidecar_of(home))
    sidecar.kill()
    assert reached(home) == ["a.test"] and not spool_is_empty(home) and client.poll() is None
    client.kill()
    client.wait()
    assert reached(home) == ["a.test"] and spool_is_empty(home)


def test_a_failure_of_ours_does_not_stop_the_client(home):
    home.state.write_text("not a directory")
    done = run(home, 'echo "ran $SRT_DEBUG"')
    assert (done.stdout, done.returncode) == ("ran \n", 0) and "not be captured" in done.stderr


def test_a_closed_stderr_does_not_stall_the_client(home):
    reading, writing = os.pipe()
    os.close(reading)
    script = "head -c 5000000 /dev/zero >&2"
    assert (
        home.start("run", "--", "sh", "-c", script, stdout=subprocess.DEVNULL, stderr=writing).wait(
            30
        )
        == 0
    )


@pytest.mark.parametrize("size", [1, 2, 7, 1000])
def test_any_split_of_stderr_gives_the_same_result(size):
    kept = b"[Sand] x\n\x1b[31mred\x1b[0m\n\n\xff[Sandbox"
    stream = f"{VERDICT}\n\x1b[0m\x1b[31m{VERDICT}\x1b[0m\n".encode() + kept.replace(
        b"\xff", b"\xff\n"
    )
    splitter = Splitter()
    results = [splitter.feed(stream[at : at + size]) for at in range(0, len(stream) + size, size)]
    assert b"".join(passed for passed, _ in results) == kept.replace(b"\xff", b"\xff\n")
    assert [line for _, lines in results for line in lines] == [VERDICT.encode()] * 2
