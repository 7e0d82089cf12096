"""The shape of the `hooks` setting."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

# A fault in a hook that can refuse a call costs the whole file; in any other, only that hook.
GUARDS = ("PreToolUse", "PermissionRequest")
NEEDS = {
    "command": "command",
    "prompt": "prompt",
    "agent": "prompt",
    "http": "url",
    "mcp_tool": "tool",
}
Path = tuple[str | int, ...]


class Hook(Struct, frozen=True):
    """Either a `command` to run, or a `fault`, or neither for the other kinds of hook."""

    event: str
    path: Path
    command: str | None = None
    fault: str | None = None


def read(hooks: Any) -> Iterator[Hook]:
    if not isinstance(hooks, dict):
        yield Hook("", ("hooks",), fault="must be an object with one key an event")
        return
    for event, groups in hooks.items():
        if not isinstance(groups, list):
            yield Hook(event, ("hooks", event), fault="must be a list of matchers")
            continue
        for index, group in enumerate(groups):
            yield from _group(event, ("hooks", event, index), group)


def _group(event: str, path: Path, group: Any) -> Iterator[Hook]:
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        yield Hook(event, path, fault='must be an object with a "hooks" list')
        return
    if not isinstance(group.get("matcher", ""), str):
        yield Hook(event, (*path, "matcher"), fault="must be a string")
    for index, hook in enumerate(group["hooks"]):
        where = (*path, "hooks", index)
        kind = hook.get("type") if isinstance(hook, dict) else None
        needs = NEEDS.get(kind) if isinstance(kind, str) else None
        if needs is None:
            yield Hook(event, where, fault=f'needs a "type" of {", ".join(NEEDS)}')
        elif not isinstance(hook.get(needs), str):
            yield Hook(event, where, fault=f'needs a "{needs}" string')
        else:
            yield Hook(event, where, hook["command"] if kind == "command" else None)
