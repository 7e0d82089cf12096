"""Start Codex so that it logs its proxy's verdicts.

Headless, they are on its stderr, and we stay as its parent. Interactive threads run in a daemon
that all terminals share, and only its own `.env` can make that log them.
"""

import os
from collections.abc import Sequence
from typing import NoReturn

from collectors.codex import logfilter
from collectors.codex.loglines import DIRECTIVES, TARGETS, VERDICTS
from observer.agents.codex import profile
from observer.agents.codex.recorder import VerdictSieve
from observer.wrapper import runs
from observer.wrapper.processes import become, reserve_standard_streams, say
from observer.wrapper.supervisor import Supervisor

HEADLESS = ("exec", "e", "review")
# Their values are no subcommand.
TAKE_A_VALUE = (
    *("-a", "--ask-for-approval", "-c", "--config", "-C", "--cd", "-m", "--model", "-p"),
    *("--profile", "-s", "--sandbox", "--add-dir", "--disable", "--enable", "--local-provider"),
)
# That of `codex exec` when RUST_LOG is not set.
DEFAULT_FILTER = "error,opentelemetry_sdk=off,opentelemetry_otlp=off"


def launch(argv: Sequence[str]) -> NoReturn:
    try:
        home = profile.directory()
        fixed = logfilter.in_dotenv(home)
        headless = _subcommand(argv) in HEADLESS or not os.isatty(1)
        if (fixed is not None or not headless) and not logfilter.shows(fixed or "", VERDICTS):
            raise ValueError(f"that needs RUST_LOG=error,{DIRECTIVES} in {home / '.env'}")
        if not headless:
            become(argv, os.environ)
        own = fixed or os.environ.get("RUST_LOG") or DEFAULT_FILTER
        added = [f"{target}=info" for target in TARGETS if not logfilter.shows(own, target)]
        environment = os.environ | ({} if fixed else {"RUST_LOG": ",".join([own, *added])})
        reserve_standard_streams()
        run, lock = runs.make_directory(home)
        runs.start_sidecar(run, lock)
        sieve = VerdictSieve(run, own)
        supervisor = Supervisor(argv, environment, lambda _: sieve, lock, os.isatty(2))
    except Exception as error:
        say(f"hosts will not be captured in this session: {error}")
        become(argv, os.environ)
    supervisor.serve()


def _subcommand(argv: Sequence[str]) -> str | None:
    words = iter(argv[1:])
    for word in words:
        if word in TAKE_A_VALUE:
            next(words, None)
        elif word == "--" or not word.startswith("-"):
            return word
    return None
