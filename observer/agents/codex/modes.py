"""What a turn's mode says of its hosts. The mode is "offline", or else the approval policy."""

NAMES = frozenset(
    {"offline", "never", "on-request", "on-failure", "untrusted"}
    | {"codex_exec", "codex-tui", "codex_vscode"}
)


def is_offline(mode: str | None) -> bool:
    return mode == "offline"


def records_approvals(mode: str, entrypoint: str | None) -> bool:
    """A rollout never shows a host that was reached, so it is whole only with no network."""
    return is_offline(mode)


def may_approve_unseen(mode: str | None, entrypoint: str | None) -> bool:
    return False


def allows_unlisted(mode: str | None) -> bool:
    return False


def cure(entrypoint: str | None) -> str:
    if entrypoint == "codex_exec":
        return "Run `observer run -- codex exec` in place of `codex exec`."
    return "Run `observer init --agent codex`, which has Codex log its proxy's verdicts."
