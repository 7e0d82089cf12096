"""Stand in for a headless client: be its parent, filter its stderr, and end as it ends.

The filter is in the process that the caller waits for. Any other could die before the client does,
or still be writing when the caller reads.
"""

import os
import resource
import signal
import termios
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from observer.wrapper.guard import RELAYED, Guard
from observer.wrapper.processes import become, fork, keep_only
from observer.wrapper.stderr import Filter, Sieve

ENDING = {signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM}
# A caller that ends the client may have stopped reading its stderr.
PATIENCE_SECONDS = 1


class Supervisor:
    def __init__(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        sieve_for: Callable[[int], Sieve],
        lock: int,
        terminal: bool = False,
    ) -> None:
        """Make the client's process, which waits for `serve`. If this raises, it never starts.

        With `terminal`, its stderr is one, for a client that writes otherwise to a pipe.
        """
        self._signals, self._wakeup = os.pipe()
        gate, self._release = os.pipe()
        reading, writing = _pseudo_terminal() if terminal else os.pipe()

        def start_when_released() -> None:
            if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
                signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.close(self._release)
            os.dup2(writing, 2)
            if os.read(gate, 1):
                become(argv, environment)

        self._client = fork(start_when_released)
        os.close(writing)
        self._stderr = Filter(reading, sieve_for(self._client))
        self._guard = Guard(self._client, self._stderr, lock)
        self._told_to_end = False

    def serve(self) -> NoReturn:
        self._catch_signals()
        self._guard.start()
        with suppress(OSError):
            os.write(self._release, b"!")
        keep_only({self._signals, self._wakeup, *self._guard.descriptors})
        code = self._wait_for_client()
        self._guard.stop()
        self._finish_stderr(killed=code < 0)
        _exit_as(code)

    def _catch_signals(self) -> None:
        os.set_blocking(self._wakeup, False)
        signal.set_wakeup_fd(self._wakeup, warn_on_full_buffer=False)
        for number in RELAYED | {signal.SIGCHLD}:
            signal.signal(number, _do_nothing)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def _take_signals(self) -> bytes:
        numbers = os.read(self._signals, 256)
        self._told_to_end |= not ENDING.isdisjoint(numbers)
        return numbers

    def _wait_for_client(self) -> int:
        while (code := self._reap()) is None:
            while self._signals not in self._stderr.pump([self._signals]):
                pass
            for number in self._take_signals():
                self._relay(number)
        return code

    def _reap(self) -> int | None:
        """The client's exit code, once it has ended. As pid 1 we have orphans to reap as well."""
        while True:
            pid, status = os.waitpid(-1, os.WNOHANG)
            if pid == 0:
                return None
            if pid == self._client:
                return os.waitstatus_to_exitcode(status)
            if pid == self._guard.pid:
                self._guard.pid = None
                if os.WIFSIGNALED(status):
                    self._guard.start()

    def _relay(self, number: int) -> None:
        from_our_write = number == signal.SIGPIPE and self._stderr.refused
        if number in RELAYED and not from_our_write:
            self._guard.relay(number)
        if number == signal.SIGTSTP:
            # The shell is waiting to see its own child stop.
            _take_default_action(number)
            signal.signal(number, _do_nothing)

    def _finish_stderr(self, killed: bool) -> None:
        stderr = self._stderr
        stderr.take_rest()
        while stderr.waiting:
            patience = PATIENCE_SECONDS if killed or self._told_to_end else None
            ready = stderr.pump([self._signals], patience, reading=False)
            if not ready:
                break
            if self._signals in ready:
                self._take_signals()
        # A child of the client may write for much longer, and the caller is not waiting for that.
        if not stderr.done:
            with suppress(OSError):
                fork(stderr.pump_to_end)


def _pseudo_terminal() -> tuple[int, int]:
    """It passes bytes as they are, since our own terminal is still to see them."""
    reading, writing = os.openpty()
    modes = termios.tcgetattr(writing)
    modes[1] &= ~termios.OPOST
    termios.tcsetattr(writing, termios.TCSANOW, modes)
    termios.tcsetwinsize(writing, termios.tcgetwinsize(2))
    return reading, writing


def _do_nothing(_number: int, _frame: object) -> None:
    """Only a signal that has a handler is written to the wake-up pipe."""


def _take_default_action(number: int) -> None:
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)


def _exit_as(code: int) -> NoReturn:
    if code >= 0:
        os._exit(code)
    # Our core dump would replace the client's.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    _take_default_action(-code)
    # Pid 1 cannot kill itself.
    os._exit(128 - code)
