"""Start the client so that it logs its proxy's verdicts.

On a terminal we become the client, so job control, signals and exit status are its own. Headless,
the verdicts are on its stderr, and we stay as its parent.
"""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from observer.agents.claude import executable, profile
from observer.agents.claude.recorder import VerdictRecorder
from observer.wrapper import runs
from observer.wrapper.processes import NOT_FOUND, become, reserve_standard_streams, say
from observer.wrapper.stderr import by_prefix
from observer.wrapper.supervisor import Supervisor

LOGS_DIR = "CLAUDE_CODE_DEBUG_LOGS_DIR"


def main() -> NoReturn:
    """`observer-claude`, which takes the client's place for an alias, an editor or the SDK."""
    argv = executable.command_for(sys.argv[0], sys.argv[1:])
    if not argv:
        say("no `claude` is on PATH, other than this launcher or one in the project's directory")
        sys.exit(NOT_FOUND)
    os.environ.update(executable.trail(argv[0]))
    launch(argv)


def launch(argv: Sequence[str]) -> NoReturn:
    options = argv[1 : argv.index("--")] if "--" in argv else argv[1:]
    headless = not os.isatty(1) or "-p" in options or "--print" in options
    try:
        if not headless and any(option.startswith("--debug=") for option in options):
            raise ValueError("--debug=FILTER hides the proxy's verdicts")
        reserve_standard_streams()
        run, lock = runs.make_directory(profile.directory())
        # Commands inherit our variables, so in a nested run they are not the user's own.
        inherited = Path(os.environ.get(LOGS_DIR, "/")).parent == run.parent
        environment = os.environ | _debug_variables(options, run, inherited)
        runs.start_sidecar(run, lock)
        if not headless:
            become(argv, environment)
        hide = inherited or not os.environ.get("SRT_DEBUG")
        supervisor = Supervisor(
            argv, environment, lambda pid: by_prefix(VerdictRecorder(run, pid), hide), lock
        )
    except Exception as error:
        say(f"hosts will not be captured in this session: {error}")
        become(argv, os.environ)
    supervisor.serve()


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
