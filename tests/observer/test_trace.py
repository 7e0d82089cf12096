import os
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest

from collectors import traced
from observer.trace import tracing
from observer.trace.findings import Findings
from observer.trace.mounts import Mounts, parse_mount
from tests.support.needs import need_tool

TABLE = r"""1 0 8:1 / / ro - ext4 /dev/a rw
2 1 8:1 /h/u/p /h/u/p rw shared:1 - ext4 /dev/a rw
3 2 8:1 /h/u/p/.git/hooks /h/u/p/.git/hooks ro - ext4 /dev/a rw
4 2 0:9 /null /h/u/p/.bashrc ro - devtmpfs udev rw,size=1k,mode=755
5 2 0:9 /null /h/u/p/.env ro - devtmpfs udev rw,size=1k,mode=755
6 1 0:9 /null /h/u/.gitconfig ro - devtmpfs udev rw,size=1k,mode=755
7 1 0:7 / /h/u/my\040keys rw - tmpfs tmpfs rw,mode=755,uid=1,gid=1
8 1 0:8 / /r ro - tmpfs tmpfs rw,size=9k,mode=755
9 1 7:1 / /snap/x ro - squashfs /dev/loop0 ro"""
EROFS, ENOENT, EACCES = "= -1 EROFS (x)", "= -1 ENOENT (x)", "= -1 EACCES (x)"
UNIX = "1 socket(AF_UNIX, SOCK_STREAM|SOCK_CLOEXEC|SOCK_NONBLOCK, 0) = -1 EPERM (x)"
DEVICE = "{st_mode=S_IFCHR|0666, ...}, 0) = 0"
INSIDE = {"SANDBOX_RUNTIME": "1"}


def address(call, host, port, result):
    return f'1 {call}(3<socket:[7]>, {{sa_family=AF_INET, sin_port=htons({port}), sin_addr=inet_addr("{host}")}}, 16) = {result}'


def judged(lines, cut_off=True, end="1 +++ exited with 0 +++"):
    findings = Findings(1, "/h/u/p", Mounts([*map(parse_mount, TABLE.split("\n"))]), cut_off)
    for line in lines:
        findings.feed(line + "\n")
    findings.feed(end + "\n")
    return traced.read("\n".join(findings.lines()))


CASES = {
    "write": ([f'1 mkdir("../a", 0777) {EROFS}'], "read-only /h/u/a"),
    "descriptor": ([f'1 unlinkat(4</o/a\\76b>, "c", 0) {EROFS}'], "read-only /o/a>b/c"),
    "descriptor alone": ([f"1 utimensat(4</o/f>, NULL, NULL, 0) {EROFS}"], "read-only /o/f"),
    "escapes": ([rf'1 creat("/o/\303\251\"\n\377) = 0", 0) {EROFS}'], 'read-only /o/é"\n\\xff) = 0'),
    "secret": ([f'1 creat("/o/ghp_{"a1B2" * 9}", 0) {EROFS}'], "read-only /o/***"),
    "link": ([f'1 symlink("/o/old", "/o/new") {EROFS}'], "read-only /o/new"),
    "move in": ([f'1 rename("/o/old", "new") {EROFS}'], "read-only /o/old"),
    "hook": ([f'1 creat(".git/hooks/x", 0) {EROFS}'], "protected /h/u/p/.git/hooks/x"),
    "busy mount": (['1 rename("a", ".bashrc") = -1 EBUSY (x)'], "protected /h/u/p/.bashrc"),
    "busy file": (['1 unlink("a") = -1 EBUSY (x)'], None),
    "medium": ([f'1 mkdir("/snap/x/a", 0) {EROFS}'], None),
    "bytecode": ([f'1 mkdir("/o/__pycache__", 0) {EROFS}'], None),
    "masked": ([f'1 open(".env", O_RDONLY) {EACCES}'], "hidden /h/u/p/.env"),
    "masked in home": ([f'1 open("../.gitconfig", O_RDONLY) {EACCES}'], "hidden /h/u/.gitconfig"),
    "taken for no file": ([f'1 newfstatat(AT_FDCWD</h/u/p>, ".env", {DEVICE}'], "hidden /h/u/p/.env"),
    "placeholder": ([f'1 open(".bashrc", O_RDONLY) {EACCES}'], None),
    "placeholder written": ([f'1 open(".bashrc", O_WRONLY) {EACCES}'], "protected /h/u/p/.bashrc"),
    "permissions": ([f'1 open("/o/shadow", O_RDONLY) {EACCES}'], None),
    "hidden": ([f'1 stat("/h/u/my keys/id", 0x1) {ENOENT}'], "hidden /h/u/my keys/id"),
    "listed": (['1 open("x", O_RDONLY|O_DIRECTORY) = 3</h/u/my keys>'], "hidden /h/u/my keys"),
    "missing": ([f'1 stat("/r/x", 0x1) {ENOENT}', f'1 stat("x", 0x1) {ENOENT}'], None),
    "child before its fork returns": (
        ['1 chdir("/o") = 0', "1 vfork( <unfinished ...>", '2 mkdir("a", 0 <unfinished ...>', f"2 <... mkdir resumed>) {EROFS}", "2 +++ exited with 1 +++", "1 <... vfork resumed>) = 2"],
        "read-only /o/a",
    ),
    "a child's directory is its own": (
        ["1 fork() = 2", '2 chdir("/o") = 0', "2 +++ exited with 0 +++", f'1 rmdir("../a") {EROFS}'],
        "read-only /h/u/a",
    ),
    "a thread's is shared": (
        ["1 clone(flags=CLONE_FS) = 2", "2 fchdir(3</o>) = 0", "2 +++ exited with 0 +++", f'1 rmdir("a") {EROFS}'],
        "read-only /o/a",
    ),
    "socket": ([UNIX], "socket None"),
    "nscd": ([UNIX, UNIX, '1 stat("/etc/nsswitch.conf", 0x1) = 0'], None),
    "socket, then nscd": ([UNIX, UNIX, UNIX, '1 stat("/etc/hosts", 0x1) = 0'], "socket None"),
    "direct": ([address("connect", "192.0.2.1", 22, "-1 ENETUNREACH (x)")], "no-route 192.0.2.1:22"),
    "dns": ([address("sendto", "192.0.2.1", 53, "-1 ENETUNREACH (x)")], "no-dns None"),
    "local, not blocking": (
        [address("connect", "127.0.0.1", 81, "-1 EINPROGRESS (x)"), "1 getsockopt(3<socket:[7]>, SOL_SOCKET, SO_ERROR, [ECONNREFUSED], [4]) = 0"],
        "local-service localhost:81",
    ),
    "its own server": (
        [address("connect", "127.0.0.1", 81, "-1 ECONNREFUSED (x)"), address("bind", "0.0.0.0", 81, 0)],
        None,
    ),
    "folded": ([f'1 mkdir("/o/a/b/{n}/x", 0) {EROFS}' for n in range(9)], "read-only /o/a/b"),
}  # fmt: skip


@pytest.mark.parametrize(("lines", "expected"), CASES.values(), ids=CASES)
def test_what_counts_as_refused(lines, expected):
    found = judged(lines)
    assert [f"{r.cause} {r.target}" for r in found.refusals] == ([expected] if expected else [])
    assert found.complete


def test_with_the_machines_own_network_a_closed_port_is_ordinary():
    refused = address("connect", "127.0.0.1", 81, "-1 ECONNREFUSED (x)")
    assert not judged([refused], cut_off=False).refusals


@pytest.mark.parametrize(
    ("lines", "end"),
    [
        ([], '1 access("/", F_OK) = 0'),
        (["1 fork() = 2"], "1 +++ exited with 0 +++"),
        (["1 a new format"], "1 +++ exited with 0 +++"),
        ([f'1 newfstatat(AT_FDCWD</h/u/p>, ".bashrc", {DEVICE}'], "1 +++ exited with 128 +++"),
    ],
    ids=["cut short", "daemon", "not understood", "failed on a placeholder"],
)
def test_a_gap_is_never_nothing(lines, end):
    assert not judged(lines, end=end).complete


def test_a_home_is_never_the_folded_target():
    found = judged(f'1 mkdir("/home/u/.cache/{n}", 0) {EROFS}' for n in range(30))
    assert len(found.refusals) == 20 and not found.complete


def test_a_flood_takes_little_memory_and_crowds_nothing_out():
    def lines():
        yield from (f'1 mkdir("/o{n}", 0) {EROFS}' for n in range(15_000))
        yield UNIX

    tracemalloc.start()
    found = judged(lines())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3_000_000 and not found.complete
    assert "socket" in {refused.cause for refused in found.refusals}


@pytest.fixture(params=[INSIDE, {}], ids=["traced", "untraced"])
def env(request):
    if request.param:
        need_tool("strace")
    return request.param


def test_streams_and_status_are_the_commands_and_it_runs_once(home, env):
    script = "cat; echo once >> ran; printf oops >&2; exit 7"
    before = set(home.path.rglob("*"))
    done = home.run("trace", "--", "sh", "-c", script, input="in", env=env)
    assert (done.returncode, done.stdout) == (7, "in") and done.stderr.startswith("oops\n")
    assert set(home.path.rglob("*")) - before == {home.project / "ran"}
    assert (home.project / "ran").read_text() == "once\n"
    assert traced.read(done.stderr).complete == bool(env) == ("nothing" in done.stderr)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("script", ["env", "ls /proc/self/fd", "grep Sig[BI] /proc/self/status"])
def test_it_inherits_what_it_would_have(home, env, script):
    env = env | {"LANG": "C"}
    plain = subprocess.run(script.split(), env=home.env | env, capture_output=True, text=True)
    assert home.run("trace", *script.split(), env=env).stdout == plain.stdout


@pytest.mark.parametrize(
    ("command", "status"), [(["absent"], 127), (["/"], 126), (["sh", "-c", "kill $$"], -15)]
)
def test_it_ends_as_the_command_does(home, env, command, status):
    assert home.run("trace", "--", *command, env=env).returncode == status


def test_a_signal_reaches_the_command(home, env):
    home.env |= env
    script = "trap 'exit 9' TERM; echo up; while :; do sleep 0.05; done"
    with home.start("trace", "--", "sh", "-c", script, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.terminate()
        assert running.wait(20) == 9


def test_a_daemon_is_neither_awaited_nor_harmed(home):
    need_tool("strace")
    script = "(sleep 1; touch alive; exec sleep 200) > /dev/null 2>&1 & echo $!"
    done = home.run("trace", "--", "sh", "-c", script, env=INSIDE)
    deadline = time.monotonic() + 10
    while not (home.project / "alive").exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    os.kill(int(done.stdout), signal.SIGKILL)
    assert (home.project / "alive").exists() and "left a process running" in done.stderr


def test_when_ptrace_is_refused_it_says_so_and_runs_once(home):
    need_tool("strace")
    debugger = ["strace", "-f", "-o", os.devnull]
    done = home.run("trace", "--", "echo", "hi", prefix=debugger, env=INSIDE)
    assert done.stdout == "hi\n" and "could not attach" in done.stderr
    assert traced.read(done.stderr) == traced.Traced((), False)


@pytest.mark.parametrize(("platform", "advice"), [("linux", "apt install"), ("darwin", "log show")])
def test_without_strace_it_says_what_to_do(monkeypatch, platform, advice):
    monkeypatch.setenv("SANDBOX_RUNTIME", "1")
    monkeypatch.setattr(sys, "platform", platform)
    monkeypatch.setattr(tracing.shutil, "which", lambda *_, **__: None)
    with pytest.raises(tracing.Untraceable, match=advice):
        tracing._find_strace()
