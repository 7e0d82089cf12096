"""Have the client run a line of ours ahead of each command.

A SessionStart hook gets an environment file of its own, which the client reads after the user's
`CLAUDE_ENV_FILE`. So that one keeps working, wherever it is set.
"""

import os
import shlex

from observer.agents.claude import files, keys
from observer.agents.claude.model import Settings
from observer.agents.drafts import Draft
from observer.agents.interface import Wiring
from observer.agents.settings import MISSING
from observer.locations import abbreviate

VARIABLE = "CLAUDE_ENV_FILE"


def wire(draft: Draft, wiring: Wiring) -> str | None:
    draft.add(keys.ALLOW_WRITE, abbreviate(wiring.writable))
    draft.add(keys.DENY_WRITE, abbreviate(wiring.protected))
    policy = Settings(files.discover(None))
    if switch := next(filter(policy.flag, keys.NO_HOOKS), None):
        return f"{switch} is set, so our hooks cannot run. {_without_hooks(draft, wiring)}"
    if not all(map(_takes_hooks, _hook_lists(draft))):
        return f"`hooks` is malformed, so ours are left out. {_without_hooks(draft, wiring)}"
    start = f"printf '%s\\n' {shlex.quote(wiring.line)} >> \"${VARIABLE}\""
    draft.add("hooks.SessionStart", {"hooks": [{"type": "command", "command": start}]})
    # Status 2 would block the command.
    refresh = {"type": "command", "command": f"{wiring.refresh} || true"}
    draft.add("hooks.PreToolUse", {"matcher": "Bash", "hooks": [refresh]})
    return None


def _hook_lists(draft: Draft) -> list[object]:
    hooks = draft.data.get("hooks", {})
    if not isinstance(hooks, dict):
        return [None]
    return [hooks.get(event, []) for event in ("SessionStart", "PreToolUse")]


def _takes_hooks(value: object) -> bool:
    return isinstance(value, list)


def _without_hooks(draft: Draft, wiring: Wiring) -> str:
    key, ours = f"env.{VARIABLE}", str(wiring.file)
    written = draft.get(key)
    theirs = os.environ.get(VARIABLE) if written is MISSING else written
    upkeep = "Run `observer init --apply` again whenever ~/.npmrc or cargo's config changes."
    if theirs and theirs != ours:
        return f"Add the line in {abbreviate(ours)} to your own {VARIABLE}. {upkeep}"
    draft.merge(key, ours)
    return upkeep
