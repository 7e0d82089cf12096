"""Run a command exactly once, traced if that can be done."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from collectors import traced
from collectors.redact import redact_text
from observer import errors
from observer.confinement import IDLE_INTERFACES, confinement
from observer.terminal import clip, tell
from observer.trace.child import Child, end_like
from observer.trace.findings import SYSCALLS, Findings
from observer.trace.mounts import Mounts

# -s0 leaves out arguments and data, but not paths. --seccomp-bpf would miss refused sockets.
# A name after `?` may be absent on this architecture.
OPTIONS = ["-f", "-q", "-y", "-s0", "-e", "trace=%file,?" + ",?".join(SYSCALLS)]
SECONDS_TO_DETACH = 2

OUTSIDE = "it ran outside any sandbox. Have the agent run this, with the sandbox on"
NO_STRACE = (
    "strace is not installed. Install it outside the sandbox: `sudo apt install strace`, "
    "`sudo dnf install strace` or `sudo pacman -S strace`"
)
ON_MACOS = (
    "on macOS the unified log has the answer, and a sandbox cannot read it. In your own "
    "terminal, run `observer report --window 15m`, or `/usr/bin/log show --start '{start}' "
    "--predicate 'sender == \"Sandbox\"'`"
)


class Untraceable(Exception):
    """The message says why."""


def run(command: Sequence[str]) -> int:
    child = Child(command)
    try:
        lines = _trace(child)
    except Untraceable as reason:
        lines = list(traced.write("not traced", f"The command was run once, but {reason}."))
    except Exception as error:
        # No fault of ours may change how the command ends.
        fault = clip(redact_text(errors.describe(error)), 200)
        lines = list(traced.write("incomplete", f"The trace was lost: {fault}."))
    status = child.wait()
    tell(lines)
    return end_like(status)


def _trace(child: Child) -> list[str]:
    strace = _find_strace()
    findings = Findings(child.pid, _directory(), Mounts.current(), _is_cut_off())
    tracer = _attach(strace, child.pid)
    assert tracer.stderr
    try:
        first = tracer.stderr.readline()
        if not first[:1].isdigit():
            said = clip((first + tracer.stderr.read(2000)).strip().rpartition("\n")[2], 200)
            raise Untraceable(
                f"strace could not attach ({said}). A debugger, a container or "
                "kernel.yama.ptrace_scope of 2 or more can forbid ptrace"
            )
        child.release()
        findings.feed(first)
        for line in tracer.stderr:
            findings.feed(line)
            if findings.ended:
                break
        _detach(tracer)
        for line in tracer.stderr:
            findings.feed(line)
    finally:
        tracer.kill()
        tracer.wait()
    return list(findings.lines())


def _find_strace() -> str:
    if not confinement():
        raise Untraceable(OUTSIDE)
    if sys.platform == "darwin":
        raise Untraceable(ON_MACOS.format(start=time.strftime("%Y-%m-%d %H:%M:%S")))
    strace = shutil.which("strace") or shutil.which("strace", path=os.defpath)
    if not strace:
        raise Untraceable(NO_STRACE)
    return strace


def _attach(strace: str, pid: int) -> "subprocess.Popen[str]":
    """The trace goes through a pipe, so none of it reaches the disk."""
    try:
        return subprocess.Popen(
            [strace, *OPTIONS, "-o", "/proc/self/fd/2", "-p", str(pid)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            encoding="latin-1",
            start_new_session=True,
            preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, []),
        )
    except OSError as error:
        raise Untraceable(f"strace did not start ({error.strerror})") from error


def _detach(tracer: "subprocess.Popen[str]") -> None:
    """Let go of whatever the command left running."""
    tracer.terminate()
    timer = threading.Timer(SECONDS_TO_DETACH, tracer.kill)
    timer.daemon = True
    timer.start()


def _directory() -> str | None:
    with suppress(OSError):
        return os.getcwd()
    return None


def _is_cut_off() -> bool:
    with suppress(OSError):
        return {name for _, name in socket.if_nameindex()} <= IDLE_INTERFACES
    return True
