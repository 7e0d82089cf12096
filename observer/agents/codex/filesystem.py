"""Judge a read or a write of a path. The most specific entry decides."""

import os
import posixpath
from collections.abc import Iterator

from msgspec import Struct

from collectors.codex.turns import METADATA
from collectors.paths import covers, physical
from observer.agents.codex import keys
from observer.agents.codex.keys import HIDING
from observer.agents.codex.model import Settings
from observer.agents.settings import Entry, Ruling

# What `:minimal` lets commands read.
SYSTEM = ("/bin", "/etc", "/lib", "/lib64", "/sbin", "/usr")
WHY = {
    "write": "writing there is granted",
    "read": "it is read-only",
    **dict.fromkeys(HIDING, "it is hidden"),
}


class Access(Struct, frozen=True):
    """One with no `entry` is built in."""

    path: str
    level: str
    entry: Entry | None = None


def accesses(policy: Settings) -> list[Access]:
    """Of two for one path, the later holds."""
    found = [*_built_in(policy), *_written(policy)]
    for root in [access for access in found if access.level == "write"]:
        # The project's are protected even before they exist.
        names = [posixpath.join(root.path, name) for name in METADATA]
        is_project = root.path == physical(str(policy.project))
        found[:0] = [Access(path, "read") for path in names if is_project or os.path.exists(path)]
    return found


def _built_in(policy: Settings) -> Iterator[Access]:
    base = policy.lineage[-1]
    if base in keys.BUILT_IN:
        yield Access("/", "read")
    if base != keys.WORKSPACE:
        return
    yield from (Access(path, "write", entry) for path, entry in _roots(policy))
    for name, key in ((":slash_tmp", "exclude_slash_tmp"), (":tmpdir", "exclude_tmpdir_env_var")):
        if not (policy.is_older_form and policy.value(keys.OLDER, key)):
            yield from (Access(path, "write") for path in _paths(policy, name))


def _roots(policy: Settings) -> Iterator[tuple[str, Entry | None]]:
    if policy.project:
        yield physical(str(policy.project)), None
    for entry in policy.inherited("workspace_roots"):
        if entry.value:
            yield _whole(str(entry.path[-1]), entry), entry
    listed = policy.setting(keys.OLDER, "writable_roots") if policy.is_older_form else None
    for index, path in enumerate(listed.value if listed else ()):
        assert listed is not None
        yield _whole(path, listed), Entry(path, listed.file, (*listed.path, index))


def _whole(path: str, entry: Entry) -> str:
    path = os.path.expanduser(path) if path.startswith("~/") or path == "~" else path
    return physical(posixpath.normpath(posixpath.join(entry.file.base, path.removesuffix("/**"))))


def _paths(policy: Settings, name: str) -> list[str]:
    """What a name with a colon stands for."""
    temporary = os.environ.get("TMPDIR", "")
    return {
        ":root": ["/"],
        ":minimal": list(SYSTEM),
        ":slash_tmp": ["/tmp"],
        ":tmpdir": [physical(temporary)] if temporary.startswith("/") else [],
        ":workspace_roots": [path for path, _ in _roots(policy)],
    }.get(name, [])


def _written(policy: Settings) -> Iterator[Access]:
    for entry in policy.inherited("filesystem"):
        name = str(entry.path[-1])
        for base in _paths(policy, name) if name.startswith(":") else [_whole(name, entry)]:
            if isinstance(entry.value, str):
                yield Access(base, entry.value, entry)
            elif isinstance(entry.value, dict):
                for inner in policy.table(*map(str, entry.path)):
                    path = posixpath.normpath(posixpath.join(base, str(inner.path[-1])))
                    yield Access(path, inner.value, inner)
    if required := policy.required(keys.PROFILES, "filesystem", "deny_read"):
        yield from (Access(_whole(path, required), "deny", required) for path in required.value)


def judge(known: list[Access], path: str, writing: bool) -> Ruling:
    path = physical(path)
    covering = [access for access in reversed(known) if covers(access.path, path)]
    if not covering:
        return Ruling("deny", "the profile does not open it")
    # A wildcard can only hide, and what it matches is hidden whatever lies nearer.
    closest = max(covering, key=lambda access: ("*" in access.path, len(access.path.rstrip("/"))))
    level, entry = closest.level, closest.entry
    entry = entry and entry.with_value(closest.path)
    if level in HIDING:
        return Ruling("deny", WHY[level], entry)
    if not writing:
        return Ruling("allow", "reads are allowed unless a path is denied")
    if entry:
        return Ruling("allow" if level == "write" else "deny", WHY[level], entry)
    if level == "write":
        return Ruling("allow", "it is in the project, or a temporary directory")
    if closest.path != "/":
        return Ruling("deny", "Codex keeps it read-only within a writable directory")
    if any(access.level == "write" for access in known):
        return Ruling("deny", "it is outside the project and every granted path")
    return Ruling("deny", "the sandbox is read-only here")
