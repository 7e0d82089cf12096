"""Pass signals on to a headless client, and end it when `run` is killed.

The client shares our process group, so it has already had a signal that was sent to the group, as
Ctrl-C is. Nothing in a signal says how it was sent. So a second process, the guard, waits in the
same group, and passes on only those signals that `run` got and it did not.
"""

import os
import signal
import time
from contextlib import suppress

from observer.wrapper.processes import fork, keep_only
from observer.wrapper.stderr import Filter

UNCATCHABLE = {signal.SIGKILL, signal.SIGSTOP}
# The kernel sends these about what the process itself did.
OUR_OWN = {
    *(signal.SIGBUS, signal.SIGCHLD, signal.SIGFPE, signal.SIGILL, signal.SIGSEGV),
    *(signal.SIGTTIN, signal.SIGTTOU, signal.SIGXFSZ),
}
RELAYED = signal.valid_signals() - UNCATCHABLE - OUR_OWN
# A signal that the guard got longer ago than this was meant for the guard alone.
SAME_SIGNAL_SECONDS = 0.25


class Guard:
    def __init__(self, client: int, stderr: Filter, lock: int) -> None:
        self.pid: int | None = None
        self._client, self._stderr, self._lock = client, stderr, lock
        # `run` keeps both ends, so that what a dead guard left unread waits for the next one.
        self._reading, self._writing = os.pipe()

    @property
    def descriptors(self) -> set[int]:
        return {self._reading, self._writing, self._lock, *self._stderr.descriptors}

    def start(self) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, RELAYED)
        self.pid = None
        with suppress(OSError):
            self.pid = fork(self._serve)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def stop(self) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            self.pid = None

    def relay(self, number: int) -> None:
        if not self.pid:
            self._send(number)
            return
        if number == signal.SIGCONT:
            os.kill(self.pid, number)
        os.write(self._writing, bytes([number]))

    def _serve(self) -> None:
        signal.set_wakeup_fd(-1)
        keep_only(self.descriptors - {self._writing})
        seen: dict[int, float] = {}

        def note(number: int, _frame: object) -> None:
            seen[number] = time.monotonic()

        # `run` wakes a stopped guard with SIGCONT, so that one says nothing of the group.
        for number in RELAYED - {signal.SIGCONT}:
            signal.signal(number, note)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        while message := os.read(self._reading, 1):
            when = seen.pop(message[0], None)
            if when is None or time.monotonic() - when > SAME_SIGNAL_SECONDS:
                self._send(message[0])
        # `run` stops us before it exits, so it was killed.
        self._send(signal.SIGKILL)
        self._stderr.pump_to_end()

    def _send(self, number: int) -> None:
        with suppress(OSError):
            os.kill(self._client, number)
