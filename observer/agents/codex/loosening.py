"""What one policy opens that another keeps closed."""

from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from observer.agents.codex import files, keys
from observer.agents.codex.policy import Policy
from observer.agents.settings import Data, Entry, SettingsFile
from observer.locations import abbreviate

# The entry that decides it, if there is one, and a phrase with the policy as its subject.
Loosening = tuple[Entry | None, str]
EVERY_HOST = "allows every public host"
SWITCHES = {keys.LOCAL_BINDING: "opens local ports", keys.ALL_SOCKETS: "opens every Unix socket"}
SHOWN = 6


def loosenings(before: Policy, after: Policy) -> Iterator[Loosening]:
    if before.full_access:
        return
    if after.full_access:
        yield after.selection, "turns the sandbox off"
        return
    # With the network on and no proxy, there is nothing left to open.
    if not after.offline and (before.offline or before.has_proxy):
        yield from _of_network(before, after)
    yield from _of_paths(before, after)
    known = {entry.value for entry in before.allow_rules if before.can_match(entry)}
    for entry in filter(after.can_match, after.allow_rules):
        if entry.value not in known:
            yield entry, f"lets `{entry.value}` run outside the sandbox"


def _of_network(before: Policy, after: Policy) -> Iterator[Loosening]:
    if before.offline:
        yield after.network_switch, "opens the network"
    if not after.has_proxy:
        yield after.proxy_switch, "leaves the proxy off, so that every host is open"
        return
    for name, what in SWITCHES.items():
        if (entry := after.switched_on(name)) and not before.switched_on(name):
            yield entry, what
    if after.catch_alls and before.strict:
        yield after.catch_alls[0], EVERY_HOST
        return
    for entry in (*after.allowed_hosts, *before.denied_hosts):
        host = entry.value.replace("*", "any")
        old, new = before.judge_host(host, None), after.judge_host(host, None)
        if old.verdict != "allow" and new.verdict == "allow":
            yield new.entry, f"allows {entry.value}"


def _of_paths(before: Policy, after: Policy) -> Iterator[Loosening]:
    for path in dict.fromkeys(access.path for access in (*after.accesses, *before.accesses)):
        for writing, verb in ((True, "write"), (False, "read")):
            old, new = before.judge_path(path, writing), after.judge_path(path, writing)
            if (old.verdict, new.verdict) == ("deny", "allow"):
                yield new.entry, f"lets commands {verb} {abbreviate(path)}"
                break


def openings(file: SettingsFile, data: Data) -> Iterator[str]:
    """What new user settings open, also where a project or a --profile lays its own over them."""
    if file.scope != "user":
        return
    users = Policy(files.discover(None)).replacing(file)

    def opened(own: list[SettingsFile], project: Path | None) -> list[str]:
        before = Policy([*users.files, *own], project)
        after = before.replacing(structs.replace(file, data=data))
        return list(dict.fromkeys(what for _, what in loosenings(before, after)))

    everywhere = opened([], None)
    yield from _sentences("This", everywhere)
    for name, own, project in _overlays(users):
        # Whoever gave a project its own list does not expect "everywhere" to include it.
        more = [w for w in opened(own, project) if w == EVERY_HOST or w not in everywhere]
        yield from _sentences(f"{name}, this", more)


def _overlays(users: Policy) -> Iterator[tuple[str, list[SettingsFile], Path | None]]:
    for entry in users.table("projects"):
        project = Path(str(entry.path[-1]))
        if own := [file for file in files.project_files(project) if file.exists]:
            yield f"In {abbreviate(project)}", own, project
    for file in files.named_profiles():
        yield f"With {file.name}", [file], None


def _sentences(subject: str, phrases: list[str]) -> Iterator[str]:
    yield from (f"{subject} {phrase}." for phrase in phrases[:SHOWN])
    if phrases[SHOWN:]:
        yield f"{subject} opens {len(phrases) - SHOWN} more."
