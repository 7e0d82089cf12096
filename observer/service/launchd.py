"""The launchd agent."""

import os
import plistlib
import re
import subprocess
import sys
import time
from pathlib import Path

from collectors.paths import is_under
from observer import locations
from observer.errors import FAILED, Refusal
from observer.service.manager import Manager, daemon_command, daemon_environment
from observer.store import locks

LABEL = "local.sandbox-observer"
NO_SUCH_PROCESS, CANNOT_LOAD, IN_PROGRESS, NOT_LOADED = 3, 5, 36, 113
NO_GUI_SESSION = (112, 125)
ADVICE = dict.fromkeys(NO_GUI_SESSION, "There is no GUI session: log in at the Mac itself.") | {
    CANNOT_LOAD: "Check that System Settings allows it in the background, under Login Items."
}
# What `launchctl print` prints is no interface, so the daemon's lock decides when these are gone.
STATE = re.compile(r"^\s*state = (.+)", re.MULTILINE)
FAILED_EXIT = re.compile(r"^\s*last (exit code = [1-9]|terminating signal)", re.MULTILINE)
GUARDED_BY_TCC = ("Documents", "Desktop", "Downloads")
RETRIES = 20


class Launchd(Manager):
    def __init__(self, dry_run: bool) -> None:
        super().__init__(dry_run)
        self.path = Path.home() / "Library" / "LaunchAgents" / f"{LABEL}.plist"
        self.domain = f"gui/{os.getuid()}"
        self.target = f"{self.domain}/{LABEL}"
        self.log = locations.state_dir() / "daemon.log"

    def definition(self) -> str:
        for name in GUARDED_BY_TCC:
            if any(is_under(code, str(Path.home() / name)) for code in (sys.executable, __file__)):
                raise Refusal(
                    f"macOS lets no agent run code in ~/{name}: install observer with pipx", FAILED
                )
        agent = plistlib.loads(Path(__file__).with_name(self.path.name).read_bytes()) | {
            "ProgramArguments": daemon_command(),
            "EnvironmentVariables": daemon_environment(),
            "StandardErrorPath": str(self.log),
        }
        try:
            return plistlib.dumps(agent, sort_keys=False).decode()
        except ValueError as error:
            raise Refusal(f"a path cannot be written in a plist: {error}", FAILED) from error

    def start(self, changed: bool) -> None:
        # A disabled label cannot be loaded, now or at the next login.
        self.call("launchctl", "enable", self.target, tolerated=(NOT_LOADED,))
        if changed:
            self.stop()
        if changed or self.dry_run or (printed := self._print()) is None:
            self._bootstrap()
        elif _is_down(printed):
            self.call("launchctl", "kickstart", "-k", self.target)
        self._await_start()

    def stop(self) -> None:
        not_there = (NO_SUCH_PROCESS, IN_PROGRESS, NOT_LOADED, *NO_GUI_SESSION)
        self.call("launchctl", "bootout", self.target, tolerated=not_there)

    def restart(self) -> None:
        done = self.call("launchctl", "kickstart", "-k", self.target, tolerated=(NOT_LOADED,))
        if done.returncode:
            self.start(changed=False)
        else:
            self._await_start()

    def state(self) -> tuple[bool, str]:
        printed = self._print()
        if printed is None:
            return False, "not loaded"
        if _is_down(printed) or not (STATE.search(printed) or _daemon_holds_lock()):
            return False, f"loaded, but not running: see {locations.abbreviate(self.log)}"
        return True, "running"

    def explain(self, done: subprocess.CompletedProcess[str]) -> str:
        if advice := ADVICE.get(done.returncode):
            return f"{super().explain(done)}. {advice}"
        return super().explain(done)

    def _bootstrap(self) -> None:
        # `bootout` returns before the agent is gone.
        for attempts_left in reversed(range(RETRIES)):
            tolerated = (CANNOT_LOAD,) if attempts_left else ()
            argv = ("launchctl", "bootstrap", self.domain, str(self.path))
            if self.call(*argv, tolerated=tolerated).returncode == 0:
                return
            time.sleep(0.5)

    def _await_start(self) -> None:
        if self.dry_run:
            return
        for _ in range(RETRIES):
            # A daemon that fails at once is running for a moment too.
            time.sleep(0.5)
            if not _is_down(self._print() or ""):
                return
        log = locations.abbreviate(self.log)
        raise Refusal(f"the agent is loaded, but the daemon does not stay up: see {log}", FAILED)

    def _print(self) -> str | None:
        """What launchd says of the agent, if it is loaded."""
        done = self.call("launchctl", "print", self.target, tolerated=(NOT_LOADED,))
        return None if done.returncode else done.stdout


def _is_down(printed: str) -> bool:
    """Whether a loaded agent is known to be stopped, or between two of its crashes."""
    state = STATE.search(printed)
    if state and state[1].strip() != "running":
        return True
    return bool(FAILED_EXIT.search(printed)) and not _daemon_holds_lock()


def _daemon_holds_lock() -> bool:
    return locks.daemon_is_running(locations.state_dir())
