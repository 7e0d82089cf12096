"""What each permission mode does about a host that no rule names."""

import shutil
import sys
from pathlib import Path

from observer.agents.claude.executable import LAUNCHER

ASKING = ("default", "manual", "acceptEdits", "plan")
CURES: dict[str | None, str] = {
    "cli": "Put `alias claude={name}` in your shell's start-up file.",
    "sdk-cli": "Have the script or program that runs `claude -p` run {path} in its place.",
    "sdk-ts": "Set the SDK's pathToClaudeCodeExecutable to {path}.",
    "sdk-py": "Set the SDK's cli_path to {path}.",
    "claude-vscode": "Set claudeCode.claudeProcessWrapper in VS Code to {path}.",
}
OTHER_CURE = "Work in auto mode, or have the program that starts the client run {path}."
NAMES = frozenset(
    {*ASKING, "auto", "dontAsk", "bypassPermissions", *filter(None, CURES), "claude-desktop"}
)


def is_offline(mode: str | None) -> bool:
    return False


def records_approvals(mode: str, entrypoint: str | None) -> bool:
    """Whether an unlisted host is refused, and an approval leaves a row in the transcript.

    Auto mode is not here: its commands count once their declarations have been read.
    """
    return mode == "dontAsk" or (mode in ASKING and entrypoint in ("cli", "sdk-cli"))


def may_approve_unseen(mode: str | None, entrypoint: str | None) -> bool:
    """A program that hosts the client can approve a host, and looks like a plain `claude -p`."""
    return entrypoint not in ("cli", None) and mode != "dontAsk"


def allows_unlisted(mode: str | None) -> bool:
    return mode == "bypassPermissions"


def cure(entrypoint: str | None) -> str:
    """How to capture the verdicts of sessions that are started that way."""
    beside = Path(sys.argv[0]).absolute().with_name(LAUNCHER)
    path = shutil.which(LAUNCHER) or (beside if beside.exists() else f"the path of {LAUNCHER}")
    return CURES.get(entrypoint, OTHER_CURE).format(name=LAUNCHER, path=path)
