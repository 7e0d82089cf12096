"""Give one run of a client its directory in the spool, and its sidecar."""

import fcntl
import os
import sys
import time
from contextlib import suppress
from pathlib import Path

from observer import locations
from observer.wrapper.processes import fork, keep_only

# The client is still starting, and should have the processor to itself.
HEAD_START = 0.05


def make_directory(profile: Path) -> tuple[Path, int]:
    """It is in use while the pid in its name lives, or the lock on it is held."""
    locations.make_private(locations.state_dir())
    run = locations.make_private(locations.spool_dir()) / f"{os.getpid()}-{time.time_ns()}"
    run.mkdir(mode=0o700)
    lock = os.open(run, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    (run / "profile").write_bytes(os.fsencode(profile))
    return run, lock


def start_sidecar(run: Path, lock: int) -> None:
    """It is a grandchild in a session of its own, so the client does not know of it."""

    def become_sidecar() -> None:
        keep_only({lock})
        with suppress(OSError):
            (run / "sidecar").write_text(str(os.getpid()))
        time.sleep(HEAD_START)
        os.set_inheritable(lock, True)
        # Without -P, Python would import from the project that the client works in.
        command = [sys.executable, "-P", "-m", "observer.sidecar", str(run), str(lock)]
        os.execv(sys.executable, command)

    def detach() -> None:
        os.setsid()
        fork(become_sidecar)

    # A caller that ignores SIGCHLD leaves us no child to wait for.
    with suppress(ChildProcessError):
        os.waitpid(fork(detach), 0)
