"""The forms of the debug lines that we read. `observer run` loads this, so it imports little."""

from typing import Literal

PREFIX = b"[SandboxDebug] "
BY_RULE = "allowed by a rule"
VERDICTS: dict[str, tuple[Literal["allowed", "denied"], str]] = {
    "User allowed:": ("allowed", "no rule matched, and the permission mode or the user allowed it"),
    "Allowed by config rule:": ("allowed", BY_RULE),
    "Allowed by per-command rule:": ("allowed", "allowed for one command"),
    "Denied by config rule:": ("denied", "host is on the deny list"),
    "User denied:": ("denied", "user denied"),
    "No matching rule, denying:": ("denied", "host is not on the allow list"),
    "No matching config rule, denying:": ("denied", "host is not on the allow list"),
    "Denied address(es) for": ("denied", "resolved to a refused address"),
}
# A path with a newline can put anything at the start of a line, so only whole lines count.
VERDICT = (
    "(?P<verdict>" + "|".join(VERDICTS).replace("(es)", r"\(es\)") + ") "
    r"(?P<target>[\w.:\[\]-]{1,260}:\d{1,5})(?:: [\w.:, ()-]{1,400})?[ \t\r]*$"
)
LINE = (
    r"(?m)^(?:(?P<time>\d{4}-[\dT:.Z+-]{15,30}) (?:\[\w+\] )?(?:console\.\w+: )?)?(?:"
    rf"\[SandboxDebug\] (?:{VERDICT})?"
    r"|\[Stall\] tool_dispatch_(?P<phase>start|end) tool=(?:Bash|Monitor)"
    r" toolUseId=(?P<call>[\w-]+)"
    r"|\[observer\] capturing session (?P<session>[\w-]+)[ \t\r]*$)"
).encode()
# `observer run` marks a session at least this often while debug lines pass.
MARK_INTERVAL = 0.02


def mark(stamp: str, session: str) -> bytes:
    """The line with which `observer run` vouches that it was listening to a session."""
    return f"{stamp} [observer] capturing session {session}\n".encode()
