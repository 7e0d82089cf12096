"""The programs that alerts go to. Logged text reaches them only as data."""

import html
import os
import shutil
import sys
from collections.abc import Sequence
from typing import Protocol

from observer.config import Config
from observer.errors import Refusal
from observer.ingest.guard import Guard, expand
from observer.sinks.alerts.outbox import Alert

APPLESCRIPT = (
    *("-e", "on run argv"),
    *("-e", "display notification (item 2 of argv) with title (item 1 of argv)"),
    *("-e", "end run"),
)


class Channel(Protocol):
    name: str

    def command(self, guard: Guard) -> list[str]:
        """Raises a `Refusal` when there is none that is safe to run."""

    def arguments(self, alert: Alert) -> list[str]: ...


class UsersCommand:
    name = "command"

    def __init__(self, command: Sequence[str]) -> None:
        self._argv = expand(command)

    def command(self, guard: Guard) -> list[str]:
        guard.check_configured(self._argv)
        if not shutil.which(self._argv[0]):
            raise Refusal(f"{self._argv[0]} is not there, or is not executable")
        return self._argv

    def arguments(self, alert: Alert) -> list[str]:
        return []


class Desktop:
    name = "desktop"

    def __init__(self, platform: str = sys.platform) -> None:
        self._program = "osascript" if platform == "darwin" else "notify-send"

    def command(self, guard: Guard) -> list[str]:
        """The first on PATH that no sandboxed command can have put there."""
        refusal = Refusal(f"{self._program} is not on the daemon's PATH")
        for directory in filter(os.path.isabs, os.get_exec_path()):
            if path := shutil.which(self._program, path=directory):
                try:
                    guard.check([path])
                    return [path]
                except Refusal as error:
                    refusal = error
        raise refusal

    def arguments(self, alert: Alert) -> list[str]:
        if self._program == "osascript":
            return [*APPLESCRIPT, "--", alert.title, alert.text]
        # notify-send expands backslash escapes in the body, and the desktop reads it as markup.
        body = html.escape(alert.text, quote=False).replace("\\", "\\\\")
        return ["--app-name=observer", "--", alert.title, body]


def every(config: Config) -> list[tuple[Channel, bool]]:
    """Each, with whether it is asked for."""
    command = config.alert_command
    return [(Desktop(), config.alert_desktop), (UsersCommand(command), bool(command))]
