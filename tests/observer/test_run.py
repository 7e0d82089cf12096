"""`observer run`, around small scripts that stand in for the client."""

import os
import pty
import signal
import subprocess
import time

import psutil
import pytest

from collectors.claude.debuglines import PREFIX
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


def test_on_a_terminal_the_client_has_our_pid_and_default_signals(home):
    process = on_terminal(home, "echo $$ > pid; exec sleep 30")
    pid = home.project / "pid"
    assert int(wait_for(lambda: pid.exists() and pid.read_text())) == process.pid
    assert psutil.Process(process.pid).children() == []
    process.send_signal(signal.SIGPIPE)
    assert process.wait() == -signal.SIGPIPE


def headless(home, script, **options):
    """`run`, and its client's pid, once the client has started."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    process = home.start("run", "--", "sh", "-c", f"echo $$; {script}", text=True, **options)
    return process, int(process.stdout.readline())


def helpers_of(home, process, client):
    return {sidecar_of(home), *children_of(process)} - {client}


def children_of(process):
    return {child.pid for child in psutil.Process(process.pid).children()}


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("name", ["HUP", "INT", "TERM", "USR1", "PIPE", "ALRM", "KILL"])
@pytest.mark.parametrize("target", ["run", "client"])
def test_a_signal_ends_both_run_and_the_client(home, name, target):
    number = signal.Signals[f"SIG{name}"]
    process, client = headless(home, "exec sleep 300", preexec_fn=default_signals)
    os.kill(process.pid if target == "run" else client, number)
    assert process.communicate(timeout=20) == ("", "") and process.returncode == -number
    wait_for(lambda: has_ended(client))


def default_signals():
    """The tests may themselves run under nohup, or in the background."""
    for number in (signal.SIGHUP, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)


ECHO_SIGNALS = """
import os, signal
reading, writing = os.pipe()
os.set_blocking(writing, False)
signal.set_wakeup_fd(writing)
for number in (signal.SIGINT, signal.SIGUSR1, signal.SIGTERM):
    signal.signal(number, lambda *_: None)
print("ready", flush=True)
while (number := os.read(reading, 1)[0]) != signal.SIGTERM:
    print(signal.Signals(number).name, flush=True)
raise SystemExit(5)
"""


def test_a_signal_arrives_once_whether_sent_to_run_or_to_its_group(home):
    program = home.program("echo-signals", ECHO_SIGNALS)
    process, _ = headless(home, f"exec '{program}'", start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    for send in (os.killpg, os.kill):
        send(process.pid, signal.SIGINT)
        assert process.stdout.readline() == "SIGINT\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == "SIGUSR1\n"
    process.terminate()
    assert process.communicate(timeout=20) == ("", "") and process.returncode == 5


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_run_and_the_client_stop_and_go_on_together(home, send):
    process, client = headless(home, "read line; echo $line", process_group=0)
    send(process.pid, signal.SIGTSTP)
    assert os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]) == signal.SIGTSTP
    wait_for(lambda: psutil.Process(client).status() == psutil.STATUS_STOPPED)
    send(process.pid, signal.SIGCONT)
    assert process.communicate("awake\n", timeout=20) == ("awake\n", "")


def test_the_client_inherits_ignored_signals(home):
    def ignore():
        for number in (signal.SIGHUP, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    done = run(home, "kill -HUP $$; exit 4", preexec_fn=ignore)
    assert (done.returncode, done.stderr) == (4, "")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_death_of_our_helpers_costs_the_client_nothing(home, number):
    process, client = headless(home, f"read line; printf '%s\\n' '{VERDICT}' warning >&2")
    for helper in helpers_of(home, process, client):
        os.kill(helper, number)
    assert process.communicate("go\n", timeout=20) == ("", "warning\n")
    assert process.returncode == 0 and reached(home) == ["a.test"]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_client_ends_with_run_after_our_helpers_were_killed(home, number):
    process, client = headless(home, "exec sleep 300")
    helpers = helpers_of(home, process, client)
    for helper in helpers:
        os.kill(helper, signal.SIGKILL)
    wait_for(lambda: children_of(process) - {client, *helpers})
    process.send_signal(number)
    wait_for(lambda: has_ended(client))
    assert process.wait() == -number


@pytest.mark.parametrize("background", ["", "sleep 3 &"])
def test_all_of_stderr_is_there_when_run_exits(home, background):
    script = f"{background} yes fatal | head -n 50000 >&2; printf '[Sand' >&2; exit 3"
    with open(home.path / "stderr", "w") as file:
        process, _ = headless(home, script, stderr=file)
    assert process.wait() == 3
    assert (home.path / "stderr").read_text() == "fatal\n" * 50000 + "[Sand"


def test_a_slow_reader_has_all_of_stderr_when_run_exits(home):
    process, _ = headless(home, "head -c 70000 /dev/zero >&2")
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(1.5)
    assert len(process.communicate()[1]) == 70000


def test_a_child_that_outlives_the_client_is_not_waited_for_and_keeps_its_stderr(home):
    script = f"exec 3<&0; (read line <&3; printf '%s\\n' '{VERDICT}' late >&2) & exit 3"
    process, _ = headless(home, script)
    assert process.wait(20) == 3
    assert process.communicate("go\n", timeout=20) == ("", "late\n")
    wait_for(lambda: spool_is_empty(home))
    assert reached(home) == ["a.test"]


def test_a_caller_that_never_reads_stderr_can_still_end_the_client(home):
    process, _ = headless(home, "trap 'kill $!; exit 9' TERM; yes >&2 & echo; wait")
    process.stdout.readline()
    time.sleep(0.3)
    process.terminate()
    assert process.wait(20) == 9
    process.stderr.close()


def test_a_stream_that_the_client_closes_is_closed(home):
    process, _ = headless(home, "exec >&-; read line")
    assert process.stdout.read() == "" and process.poll() is None
    process.communicate("go\n")


@pytest.mark.parametrize("closed", ["<&-", ">&-", "2>&-", "<&- >&- 2>&-"])
def test_the_caller_may_close_any_stream(home, closed):
    prefix = ["sh", "-c", f'exec "$@" {closed}', "sh"]
    assert run(home, f"echo '{VERDICT}' >&2; exit 6", prefix=prefix).returncode == 6
    assert reached(home) == ["a.test"]


def test_the_spool_names_the_profile(home):
    script = 'cat "$CLAUDE_CODE_DEBUG_LOGS_DIR/profile"'
    assert run(home, script).stdout == str(home.claude)
    assert run(home, script, env={"CLAUDE_CONFIG_DIR": "/work profile"}).stdout == "/work profile"


def test_the_sidecar_is_a_new_program_and_imports_nothing_from_the_project(home):
    (home.project / "psutil.py").write_text("open('imported', 'w')")
    process, _ = headless(home, "read line")
    sidecar = psutil.Process(sidecar_of(home))
    wait_for(lambda: "observer.sidecar" in sidecar.cmdline())
    process.communicate("go\n")
    wait_for(lambda: spool_is_empty(home))
    assert not (home.project / "imported").exists()


def test_what_forks_loads_neither_psutil_nor_sqlite(home):
    imports = run(home, "true", env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert "observer.wrapper.supervisor" in imports
    assert "psutil" not in imports and "sqlite" not in imports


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
    wait_for(lambda: reached(home) == ["a.test"] and spool_is_empty(home))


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
    splitter = Splitter(PREFIX)
    results = [splitter.feed(stream[at : at + size]) for at in range(0, len(stream) + size, size)]
    assert b"".join(passed for passed, _ in results) == kept.replace(b"\xff", b"\xff\n")
    assert [line for _, lines in results for line in lines] == [VERDICT.encode()] * 2
