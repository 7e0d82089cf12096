"""What each permission mode does about a host that no rule names."""

ASKING = ("default", "manual", "acceptEdits", "plan")


def records_approvals(mode: str, entrypoint: str | None) -> bool:
    """Whether an unlisted host is refused, and an approval leaves a row in the transcript."""
    return mode == "dontAsk" or (mode in ASKING and entrypoint in ("cli", "sdk-cli"))


def may_approve_unseen(mode: str | None, entrypoint: str | None) -> bool:
    """A program that hosts the client can approve a host, and looks like a plain `claude -p`."""
    return entrypoint not in ("cli", None) and mode != "dontAsk"


def allows_unlisted(mode: str | None) -> bool:
    return mode == "bypassPermissions"
