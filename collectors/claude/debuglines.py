"""The forms of the debug lines that we read. `observer run` loads this, so it imports little."""

from collectors.causes import Cause

PREFIX = b"[SandboxDebug] "
VERDICTS: dict[str, tuple[Cause, str]] = {
    "User allowed:": (
        "permitted",
        "no rule matched, and the permission mode or the user allowed it",
    ),
    "Allowed by config rule:": ("listed", "allowed by a rule"),
    "Allowed by per-command rule:": ("declared", "allowed for one command"),
    "Denied by config rule:": ("deny-listed", "host is on the deny list"),
    "User denied:": ("not-approved", "user denied"),
    "No matching rule, denying:": ("not-listed", "host is not on the allow list"),
    "No matching config rule, denying:": ("not-listed", "host is not on the allow list"),
    "Denied address(es) for": ("refused-address", "resolved to a refused address"),
}
# A path with a newline can put anything at the start of a line, so only whole lines count.
VERDICT = (
    "(?P<verdict>" + "|".join(VERDICTS).replace("(es)", r"\(es\)") + ") "
    r"(?P<target>[\w.:\[\]-]{1,260}:\d{1,5})(?:: [\w.:, ()-]{1,400})?[ \t\r]*$"
)
# Only the line of a SOCKS connection has the name. What follows the match is not kept.
UNRESOLVED = (
    r"(?P<unresolved>(?:CONNECT tunnel|(?P<plain>Proxy request)) failed: "
    r"\{[\w ,:'-]{0,120}?(?:syscall: 'getaddrinfo'|code: '(?:ENOTFOUND|EAI_[A-Z]+)')"
    r"|SOCKS connect to (?P<name>[\w.:\[\]-]{1,260}:\d{1,5}) failed: getaddrinfo)"
)
KEPT = f"(?:{VERDICT}|{UNRESOLVED})"
LINE = (
    r"(?m)^(?:(?P<time>\d{4}-[\dT:.Z+-]{15,30}) (?:\[\w+\] )?(?:console\.\w+: )?)?(?:"
    rf"\[SandboxDebug\] {KEPT}?"
    r"|\[Stall\] tool_dispatch_(?P<phase>start|end) tool=(?:Bash|Monitor)"
    r" toolUseId=(?P<call>[\w-]+)"
    r"|\[observer\] capturing session (?P<session>[\w-]+)[ \t\r]*$)"
).encode()
# `observer run` marks a session at least this often while debug lines pass.
MARK_INTERVAL = 0.02


def mark(stamp: str, session: str) -> bytes:
    """The line with which `observer run` vouches that it was listening to a session."""
    return f"{stamp} [observer] capturing session {session}\n".encode()
