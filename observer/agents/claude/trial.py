"""Start an empty sandbox of the client's kind, to learn whether this machine allows one."""

import subprocess

from observer.agents.claude import standing
from observer.agents.claude.model import Settings
from observer.agents.settings import SettingsFile
from observer.errors import describe

PATIENCE = 10
NOTHING = ("/bin/sh", "-c", ":")
SEATBELT = ("/usr/bin/sandbox-exec", "-p", "(version 1)(allow default)")
BUBBLEWRAP = ("--ro-bind", "/", "/", "--dev", "/dev", "--unshare-net", "--unshare-pid")
# Words of bubblewrap's error, and the cure.
CURES = {
    "mount proc": "In a container, set sandbox.enableWeakerNestedSandbox, which shows commands"
    " the container's /proc.",
    "": "Allow bwrap to make user namespaces (on Ubuntu, with an AppArmor profile for it).",
}


def obstacle(files: list[SettingsFile]) -> str | None:
    policy = Settings(files)
    if why := standing.without_helpers(policy):
        packages = (standing.HELPERS[name] for name in standing.missing_helpers(policy))
        return f"{why}. Install {' and '.join(packages)}."
    if not (error := _error_of(_command(policy))):
        return None
    cures = CURES if policy.platform == "linux" else {}
    cure = next((cure for words, cure in cures.items() if words in error), "")
    return f"{error.rstrip('.')}. Every command would fail. {cure}".rstrip()


def _command(policy: Settings) -> list[str]:
    if policy.platform == "macos":
        return [*SEATBELT, *NOTHING]
    proc = [] if policy.flag("sandbox.enableWeakerNestedSandbox") else ["--proc", "/proc"]
    program = standing.helper_path(policy, "bwrap") or "bwrap"
    return [program, *BUBBLEWRAP, "--unshare-user", *proc, *NOTHING]


def _error_of(command: list[str]) -> str | None:
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE
        )
    except subprocess.TimeoutExpired:
        return f"{command[0]} did not end within {PATIENCE} s"
    except OSError as error:
        return describe(error)
    if not done.returncode:
        return None
    said = done.stderr.decode(errors="replace").strip()[:300]
    return said or f"{command[0]} ended with status {done.returncode}"
