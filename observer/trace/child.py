"""Run the command as our own child, as if we were not there.

strace attaches from the side. Were it the parent, it would wait for every daemon, share the
command's stderr, and leave it unknown whether a failure was its own or the command's.
"""

import ctypes
import os
import resource
import select
import signal
import sys
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from observer.terminal import warn

NOT_EXECUTABLE, NOT_FOUND = 126, 127
PR_SET_PDEATHSIG, PR_SET_PTRACER = 1, 0x59616D61
PASSED_ON = {
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM),
    *(signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM),
}


class Child:
    """It waits for `release`, and meanwhile makes calls that show whether a tracer sees it."""

    def __init__(self, command: Sequence[str]) -> None:
        gate, self._gate = os.pipe()
        parent = os.getpid()
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, PASSED_ON)
        # With SIGCHLD ignored there would be no status to collect.
        on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.close(self._gate)
                signal.signal(signal.SIGCHLD, on_child)
                _wait_then_run(command, gate, parent, mask)
            finally:
                os._exit(NOT_EXECUTABLE)
        os.close(gate)
        self._released = False

    def release(self) -> None:
        if self._released:
            return
        self._released = True
        with suppress(BrokenPipeError):
            os.write(self._gate, b"1")
        threading.Thread(target=self._pass_signals_on, daemon=True).start()

    def wait(self) -> int:
        """The exit code, or the negative of the signal that ended it."""
        self.release()
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])

    def _pass_signals_on(self) -> None:
        while True:
            number, sender = _next_signal()
            # What the terminal or the command sends to the whole group has reached it already.
            if sender != self.pid and sender is not None:
                with suppress(ProcessLookupError):
                    os.kill(self.pid, number)


def _next_signal() -> tuple[int, int | None]:
    """With the process that sent it, if one did."""
    if sys.platform == "linux":
        received = signal.sigwaitinfo(PASSED_ON)
        return received.si_signo, received.si_pid if received.si_code <= 0 else None
    number = signal.sigwait(PASSED_ON)
    typed = number in (signal.SIGINT, signal.SIGQUIT) and os.isatty(0)
    return number, None if typed else 0


def _wait_then_run(command: Sequence[str], gate: int, parent: int, mask: Iterable[int]) -> None:
    if sys.platform == "linux":
        prctl = ctypes.CDLL(None).prctl
        # Yama otherwise lets only an ancestor attach.
        prctl(PR_SET_PTRACER, ctypes.c_ulong(parent), 0, 0, 0)
        prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL), 0, 0, 0)
    while not select.select([gate], [], [], 0.002)[0]:
        os.access("/", os.F_OK)
    if not os.read(gate, 1):
        return
    # Python's own choices for these are not the command's.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    _execute(command)


def _execute(command: Sequence[str]) -> NoReturn:
    """The C library's execvp runs a script that has no #! line, as a shell would."""
    library = ctypes.CDLL(None, use_errno=True)
    if locale := _original_locale():
        os.environb.update(locale)
    elif locale is not None:
        os.environb.pop(b"LC_CTYPE", None)
    words = [os.fsencode(word) for word in command]
    library.execvp(words[0], (ctypes.c_char_p * (len(words) + 1))(*words, None))
    error = OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    warn(f"{command[0]}: {error.strerror}")
    os._exit(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE)


def _original_locale() -> Mapping[bytes, bytes] | None:
    """Python sets LC_CTYPE when it starts in the C locale. None where that cannot be told."""
    try:
        entries = Path("/proc/self/environ").read_bytes().split(b"\0")
    except OSError:
        return None
    pairs = (entry.partition(b"=") for entry in entries)
    return {name: value for name, _, value in pairs if name == b"LC_CTYPE"}


def end_like(status: int) -> int:
    """Die of the signal that the command died of."""
    if status >= 0:
        return status
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(OSError):
        signal.signal(-status, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
    signal.raise_signal(-status)
    return 128 - status
