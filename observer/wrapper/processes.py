"""Start the client, and our own processes beside it."""

import os
import signal
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

NOT_FOUND, NOT_EXECUTABLE = 127, 126


def say(text: str) -> None:
    if sys.stderr:
        with suppress(OSError):
            os.write(2, os.fsencode(f"observer: {text}\n"))


def become(argv: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    # Python ignores these two, and `exec` would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], list(argv), environment)
    except (OSError, ValueError) as error:
        say(f"{argv[0]!r}: {getattr(error, 'strerror', error)}")
        os._exit(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE)


def fork(work: Callable[[], object]) -> int:
    """Do the work in a child, and give its pid.

    On macOS a child may crash in the system's frameworks, so it must `exec` before it loads psutil
    or SQLite.
    """
    if pid := os.fork():
        return pid
    try:
        work()
        os._exit(0)
    finally:
        os._exit(1)


def reserve_standard_streams() -> None:
    """Keep our own files off a stream that the caller closed. `exec` closes it again."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


def keep_only(kept: Collection[int]) -> None:
    """Hold nothing else that the caller may be waiting on."""
    null = os.open(os.devnull, os.O_RDWR)
    for descriptor in {0, 1, 2}.difference(kept):
        os.dup2(null, descriptor)
    for descriptor in _open_descriptors().difference(kept, (0, 1, 2)):
        with suppress(OSError):
            os.close(descriptor)


def _open_descriptors() -> set[int]:
    try:
        return set(map(int, os.listdir("/dev/fd")))
    except OSError:
        # Linux with no /proc.
        return set(range(1024))
