"""Start the client so that it logs its proxy's verdicts.

On a terminal we become the client, so job control, signals and exit status are its own. Headless,
the verdicts are on its stderr, and we stay as its parent.
"""

import fcntl
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from observer import locations
from observer.wrapper.processes import become, fork, keep_only, reserve_standard_streams, say
from observer.wrapper.supervisor import Supervisor

LOGS_DIR = "CLAUDE_CODE_DEBUG_LOGS_DIR"
# The client is still starting, and should have the processor to itself.
HEAD_START = 0.05


def launch(argv: Sequence[str]) -> NoReturn:
    options = argv[1 : argv.index("--")] if "--" in argv else argv[1:]
    headless = not os.isatty(1) or "-p" in options or "--print" in options
    try:
        if not headless and any(option.startswith("--debug=") for option in options):
            raise ValueError("--debug=FILTER hides the proxy's verdicts")
        reserve_standard_streams()
        run, lock = _make_run_directory()
        # Commands inherit our variables, so in a nested run they are not the user's own.
        inherited = Path(os.environ.get(LOGS_DIR, "/")).parent == run.parent
        environment = os.environ | _debug_variables(options, run, inherited)
        _start_sidecar(run, lock)
        if not headless:
            become(argv, environment)
        hide = inherited or not os.environ.get("SRT_DEBUG")
        supervisor = Supervisor(argv, environment, run, lock, hide)
    except Exception as error:
        say(f"hosts will not be captured in this session: {error}")
        become(argv, os.environ)
    supervisor.serve()


def _make_run_directory() -> tuple[Path, int]:
    """It is in use while the pid in its name lives, or the lock on it is held."""
    locations.make_private(locations.state_dir())
    run = locations.make_private(locations.spool_dir()) / f"{os.getpid()}-{time.time_ns()}"
    run.mkdir(mode=0o700)
    lock = os.open(run, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)
    (run / "profile").write_bytes(os.fsencode(locations.claude_dir()))
    return run, lock


def _debug_variables(options: Sequence[str], run: Path, inherited: bool) -> dict[str, str]:
    variables = {"SRT_DEBUG": "1", "DEBUG_SDK": "1"}
    if not _keeps_own_log(options, run, inherited):
        variables[LOGS_DIR] = str(run)
    return variables


def _keeps_own_log(options: Sequence[str], run: Path, inherited: bool) -> bool:
    """A log that the user asked for stays where they expect it, and we read it through a link."""
    own_directory = None if inherited else os.environ.get(LOGS_DIR)
    if own_directory:
        (run / "own").symlink_to(os.path.abspath(own_directory))
    for option, following in zip(options, [*options[1:], ""], strict=False):
        name, equals, value = option.partition("=")
        if name == "--debug-file" and (path := value if equals else following):
            (run / "own.txt").symlink_to(os.path.abspath(path))
            return True
    asked = any(option.partition("=")[0] in ("-d", "--debug") for option in options)
    return bool(own_directory) or (asked and not inherited)


def _start_sidecar(run: Path, lock: int) -> None:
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
