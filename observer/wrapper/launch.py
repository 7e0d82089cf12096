"""Become the client.

After `exec` the terminal, signals, job control and exit status are the client's own. What has to
go on meanwhile is done by a detached sidecar, which the client does not know of.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from observer import locations

LOGS_DIR = "CLAUDE_CODE_DEBUG_LOGS_DIR"
NOT_FOUND, NOT_EXECUTABLE = 127, 126


def launch(argv: Sequence[str]) -> NoReturn:
    environment = dict(os.environ)
    try:
        environment |= _prepare(argv)
    except Exception as error:
        _say(f"hosts will not be captured in this session: {error}")
    # Python ignores these two, and `exec` would pass that on.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(argv[0], list(argv), environment)
    except (OSError, ValueError) as error:
        _say(f"{argv[0]!r}: {getattr(error, 'strerror', error)}")
        sys.exit(NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_EXECUTABLE)


def _say(text: str) -> None:
    if sys.stderr:
        print(f"observer: {text}", file=sys.stderr, flush=True)


def _prepare(argv: Sequence[str]) -> dict[str, str]:
    """Start the sidecar, and give the variables that make the client log its verdicts."""
    options = argv[1 : argv.index("--")] if "--" in argv else argv[1:]
    headless = not os.isatty(1) or "-p" in options or "--print" in options
    if not headless and any(option.startswith("--debug=") for option in options):
        raise ValueError("--debug=FILTER hides the proxy's verdicts")

    locations.make_private(locations.state_dir())
    run = locations.make_private(locations.spool_dir()) / f"{os.getpid()}-{time.time_ns()}"
    run.mkdir(mode=0o700)
    # Commands inherit our variables, so in a nested run they are not the user's own.
    inherited = Path(os.environ.get(LOGS_DIR, "/")).parent == run.parent
    variables = {"SRT_DEBUG": "1", "DEBUG_SDK": "1"}
    if not _keeps_own_log(options, run, inherited):
        variables[LOGS_DIR] = str(run)
    _start_sidecar(run, headless, hide=inherited or not os.environ.get("SRT_DEBUG"))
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


def _start_sidecar(run: Path, headless: bool, hide: bool) -> None:
    client = os.getpid()
    held = os.open(run, os.O_RDONLY)
    fcntl.flock(held, fcntl.LOCK_EX)
    reading, writing = os.pipe() if headless else (None, None)
    if (child := os.fork()) == 0:
        try:
            os.setsid()
            if os.fork() == 0:
                from observer.wrapper.sidecar import serve

                serve(client, run, held, reading, hide)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    if writing is not None:
        os.dup2(writing, 2)
