"""The launchd agent."""

import os
import plistlib
import subprocess
import sys
import time
from pathlib import Path

from collectors.paths import is_under
from observer import locations
from observer.errors import FAILED, Refusal
from observer.service.manager import Manager, daemon_command, daemon_environment

LABEL = "local.sandbox-observer"
NO_SUCH_PROCESS, STILL_UNLOADING, IN_PROGRESS, NOT_LOADED, NO_GUI_SESSION = 3, 5, 36, 113, 125
GUARDED_BY_TCC = ("Documents", "Desktop", "Downloads")
RETRIES = 20


class Launchd(Manager):
    def __init__(self, dry_run: bool) -> None:
        super().__init__(dry_run)
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
        self.domain = f"gui/{os.getuid()}"
        self.target = f"{self.domain}/{LABEL}"

    def definition(self) -> str:
        for name in GUARDED_BY_TCC:
            if any(is_under(code, str(Path.home() / name)) for code in (sys.executable, __file__)):
                raise Refusal(
                    f"macOS lets no agent run code in ~/{name}: install observer with pipx", FAILED
                )
        agent = plistlib.loads(Path(__file__).with_name(self.path.name).read_bytes()) | {
            "ProgramArguments": daemon_command(),
            "EnvironmentVariables": daemon_environment(),
            "StandardErrorPath": str(locations.state_dir() / "daemon.log"),
        }
        try:
            return plistlib.dumps(agent, sort_keys=False).decode()
        except ValueError as error:
            raise Refusal(f"a path cannot be written in a plist: {error}", FAILED) from error

    def start(self, changed: bool) -> None:
        if changed:
            self.stop()
        elif self.state()[0] and not self.dry_run:
            return
        # `bootout` returns before the agent is gone.
        for attempts_left in reversed(range(RETRIES)):
            tolerated = (STILL_UNLOADING,) if attempts_left else ()
            argv = ("launchctl", "bootstrap", self.domain, str(self.path))
            if self.call(*argv, tolerated=tolerated).returncode == 0:
                return
            time.sleep(0.5)

    def stop(self) -> None:
        not_there = (NO_SUCH_PROCESS, IN_PROGRESS, NOT_LOADED, NO_GUI_SESSION)
        self.call("launchctl", "bootout", self.target, tolerated=not_there)

    def restart(self) -> None:
        if self.call(
            "launchctl", "kickstart", "-k", self.target, tolerated=(NOT_LOADED,)
        ).returncode:
            self.start(changed=False)

    def state(self) -> tuple[bool, str]:
        # Only the status is used: what `print` prints is not an interface.
        loaded = (
            self.call("launchctl", "print", self.target, tolerated=(NOT_LOADED,)).returncode == 0
        )
        return loaded, "loaded" if loaded else "not loaded"

    def explain(self, done: subprocess.CompletedProcess[str]) -> str:
        if done.returncode == NO_GUI_SESSION:
            return f"{super().explain(done)}. There is no GUI session: log in at the Mac itself."
        return super().explain(done)
