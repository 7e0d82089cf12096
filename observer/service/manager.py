"""What installing a user service means under either service manager."""

import shlex
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Container
from pathlib import Path

from observer import config, locations
from observer.agents import registry
from observer.errors import FAILED, Refusal
from observer.ingest import sources
from observer.terminal import printable, show

TIMEOUT = 60
# uvx and `pipx run` keep their environments here, and delete them when they please.
TEMPORARY = (
    "/uv/archive-v",
    "/uv/environments-v",
    "/pipx/.cache/",
    "/.cache/pipx/",
    "/Caches/pipx/",
)


def daemon_command() -> list[str]:
    """This environment's own Python: resolving its link would leave a pipx or uv install."""
    if any(part in sys.executable for part in TEMPORARY):
        raise Refusal(
            "this observer is in a temporary environment: install it with pipx or `uv tool`", FAILED
        )
    return [sys.executable, "-P", "-m", "observer", "daemon"]


def daemon_environment() -> dict[str, str]:
    """A service does not get the shell's variables, so every location is written out.

    Not that of an agent which the machine lacks: a directory that is named has to be there.
    """
    profiles = [registry.get(name).profile() for name in sources.agents_in_use(config.load())]
    return {
        "OBSERVER_STATE_DIR": str(locations.state_dir()),
        "OBSERVER_CONFIG": str(locations.config_file()),
        **{profile.variable: str(profile.directory) for profile in profiles},
    }


class Manager(ABC):
    path: Path

    def __init__(self, dry_run: bool) -> None:
        self.dry_run = dry_run

    @abstractmethod
    def definition(self) -> str: ...

    @abstractmethod
    def start(self, changed: bool) -> None: ...

    @abstractmethod
    def stop(self) -> None: ...

    @abstractmethod
    def restart(self) -> None: ...

    @abstractmethod
    def state(self) -> tuple[bool, str]:
        """Whether the manager has it running, and its word for that."""

    def forget(self) -> None:
        """Called once the definition is gone."""
        return

    def install(self) -> None:
        text = self.definition()
        changed = not self.path.exists() or self.path.read_text(errors="replace") != text
        if self.dry_run:
            show(map(printable, [f"# Would write {self.path}:", *text.expandtabs(2).splitlines()]))
        else:
            locations.make_private(locations.state_dir())
            self.path.parent.mkdir(parents=True, exist_ok=True)
            if changed:
                self.path.write_text(text)
            self.path.chmod(0o644)
        self.start(changed)

    def uninstall(self) -> None:
        self.stop()
        if self.dry_run:
            show([printable(f"# Would remove {self.path}")])
        else:
            self.path.unlink(missing_ok=True)
        self.forget()

    def call(self, *argv: str, tolerated: Container[int] = ()) -> subprocess.CompletedProcess[str]:
        if self.dry_run:
            show([printable(f"# Would run: {shlex.join(argv)}")])
            return subprocess.CompletedProcess(argv, 0, "", "")
        try:
            done = subprocess.run(
                argv, capture_output=True, text=True, errors="replace", timeout=TIMEOUT
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise Refusal(f"{argv[0]} could not be run: {error}", FAILED) from error
        if done.returncode and done.returncode not in tolerated:
            raise Refusal(self.explain(done), FAILED)
        return done

    def explain(self, done: subprocess.CompletedProcess[str]) -> str:
        return (
            f"`{shlex.join(done.args)}` failed with status {done.returncode}: {done.stderr.strip()}"
        )
