"""The shape of the `hooks` setting."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from observer.agents.claude.keys import CLIENT, KEYS, shapes_at
from observer.agents.claude.shapes import misfits
from observer.agents.settings import (
    KeyPath,
)

# A fault in a hook that can refuse a call costs the whole file; in any other, only that hook.
GUARDS = ("PreToolUse", "PermissionRequest", "PreSkillShellCommand")
EVENTS = (*KEYS["hooks"].names, *GUARDS)
KINDS = {s.fields["type"].values[0]: s for s in shapes_at("hooks[][].hooks[]") if s.fields}
# The client looks for stray guards everywhere but in these.
UNSEARCHED = {
    *("mcpServers", "managedMcpServers", "lspServers", "pluginConfigs", "enabledPlugins"),
    *("extraKnownMarketplaces", "env", "skillOverrides", "modelSettings"),
}


class Hook(Struct, frozen=True):
    """Either a `command` to run, or a `fault`, or neither for the other kinds of hook."""

    event: str
    path: KeyPath
    command: str | None = None
    fault: str | None = None
    fatal: bool = False


def read(hooks: Any) -> Iterator[Hook]:
    if not isinstance(hooks, dict) or _is_matcher(hooks):
        fatal = any(isinstance(m, dict) for m in (hooks if isinstance(hooks, list) else [hooks]))
        yield Hook("", ("hooks",), fault="must be an object with one key an event", fatal=fatal)
        return
    for event, groups in hooks.items():
        path = ("hooks", event)
        if event not in EVENTS:
            fatal = _holds_guard(groups, matchers=not isinstance(groups, list))
            fault = f"is under an event that client {CLIENT} does not know"
            yield Hook(event, path, fault=fault, fatal=fatal)
        elif isinstance(groups, list):
            for index, group in enumerate(groups):
                yield from _group(event, (*path, index), group)
        elif groups is not None:
            yield _faulty(event, path, "must be a list of matchers", groups)


def strays(data: dict[str, Any]) -> list[str]:
    """The top-level keys that are, or hold, a hook which may have been meant as a guard."""
    return [name for name, value in data.items() if _holds_guard({name: value}, depth=4)]


def _is_matcher(value: dict[str, Any]) -> bool:
    return isinstance(value.get("hooks"), list) and bool(value["hooks"])


def _holds_guard(value: Any, matchers: bool = True, depth: int = 3) -> bool:
    """A matcher counts too, unless the name of an event says that it is no guard."""
    if isinstance(value, list):
        return depth > 0 and any(_holds_guard(item, matchers, depth - 1) for item in value)
    if not isinstance(value, dict):
        return False
    if any(value.get(guard) not in (None, []) for guard in GUARDS):
        return True
    if matchers and _is_matcher(value):
        return True
    return depth > 0 and any(
        _holds_guard(item, matchers and name not in EVENTS, depth - 1)
        for name, item in value.items()
        if name not in UNSEARCHED
    )


def _faulty(event: str, path: KeyPath, fault: str, value: Any = None) -> Hook:
    fatal = event in GUARDS or _holds_guard(value, matchers=False)
    return Hook(event, path, fault=fault, fatal=fatal)


def _group(event: str, path: KeyPath, group: Any) -> Iterator[Hook]:
    if not isinstance(group, dict) or not isinstance(group.get("hooks"), list):
        yield _faulty(event, path, 'must be an object with a "hooks" list', group)
        return
    if not isinstance(group.get("matcher", ""), str):
        yield _faulty(event, (*path, "matcher"), "must be a string")
    for index, hook in enumerate(group["hooks"]):
        yield _hook(event, (*path, "hooks", index), hook)


def _hook(event: str, path: KeyPath, hook: Any) -> Hook:
    kind = hook.get("type") if isinstance(hook, dict) else None
    if not isinstance(kind, str) or kind not in KINDS:
        return _faulty(event, path, f'needs a "type" of {", ".join(map(str, KINDS))}')
    if fault := next(misfits(hook, KINDS[kind], path), None):
        return _faulty(event, fault.path, f"is wrong: {fault.message}")
    return Hook(event, path, hook["command"] if kind == "command" else None)
