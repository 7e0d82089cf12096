"""Sort the hosts of a window into allow, review and never."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Literal

from msgspec import Struct

from collectors import shell
from collectors.endpoints import split_endpoint
from observer.agents.settings import Entry, SettingsFile
from observer.allowlist import readiness
from observer.allowlist.checkout import may_be_checked_in
from observer.allowlist.rejections import UNREADABLE, Choices, names
from observer.allowlist.team import Team
from observer.allowlist.usage import Usage
from observer.allowlist.use import Use
from observer.errors import USAGE, Refusal
from observer.grants import domains, hosts
from observer.grants.safety import host_danger
from observer.terminal import plural

Group = Literal["allow", "review", "never"]
WILDCARD_FROM = 3
ALIAS = "it looks like an ssh alias, which the proxy cannot resolve"
# Of two findings about one entry, such as for ports 80 and 443, the earlier group wins.
PRECEDENCE = ("never", "allow", "review")


class Item(Struct):
    entry: str
    group: Group
    why: str
    uses: list[Use]


class Proposal(Struct):
    """`obstacles` are why it is not ready."""

    usage: Usage
    items: list[Item]
    obstacles: list[str]

    def of(self, group: Group) -> list[Item]:
        return [item for item in self.items if item.group == group]

    @property
    def entries(self) -> list[str]:
        return [item.entry for item in self.of("allow")]


def propose(
    usage: Usage, choices: Choices, here: str | None, beside: Iterable[Usage] = ()
) -> Proposal:
    """`beside` is the work of the other agents.

    A list for a team has no `here`, and then what this user's own settings allow proves nothing.
    """
    items: dict[str, Item] = {}
    # Codex records a refusal without its port, and that says more than a URL in a command.
    refused = {host for (host, port), use in usage.uses.items() if port is None and use.denied}
    mentions = {place: use for place, use in usage.mentions.items() if use.host not in refused}
    for use in (mentions | usage.uses).values():
        if not (judged := _judge(use, usage, here is not None)):
            continue
        entry = domains.entry_for(use.host, use.port)
        item = Item(entry, *judged, [use])
        if known := items.get(entry):
            uses = known.uses + item.uses
            item = min(known, item, key=_rank)
            item.uses = uses
        items[entry] = item
    idle = _idle_project_entries(usage, here) if here else ()
    for item in chain(idle, _of_other_agents(usage, beside, here is not None)):
        items.setdefault(item.entry, item)
    for item in items.values():
        if item.group != "never" and (name := choices.against(item.entry)):
            item.group, item.why = "never", f"rejected, until `--accept {name}`"
    obstacles = list(readiness.obstacles(usage, _uses(items, "allow"), _uses(items, "review")))
    if not choices.complete:
        obstacles.append(UNREADABLE)
    for name in choices.accepted:
        _accept(name, items.values(), any(names(name, entry) for entry in choices.lifted))
    return Proposal(usage, sorted(items.values(), key=lambda item: item.entry), obstacles)


def _uses(items: dict[str, Item], group: Group) -> dict[str, list[Use]]:
    return {entry: item.uses for entry, item in items.items() if item.group == group}


def _rank(item: Item) -> tuple[int, bool, bool]:
    """Within a group, what a verdict shows comes before what was only declared."""
    reached = any(use.reached for use in item.uses)
    return PRECEDENCE.index(item.group), not reached, not any(use.unresolved for use in item.uses)


def _judge(use: Use, usage: Usage, is_own: bool) -> tuple[Group, str] | None:
    """None is for a host that is allowed already and was not seen in use."""
    host, port, everywhere = use.host, use.port, usage.policies[None]
    if entry := everywhere.denied_hosts.match(host, port):
        return "never", f"on the deny list of {entry.file.name}"
    if use.last_deny_listed is not None and use.last_deny_listed >= use.last_used:
        return "never", "refused by a deny list"
    if "*" in host:
        return _judge_wildcard(use, usage)
    if why := hosts.never_allow(host):
        return "never", why

    evidence = _evidence(use, usage)
    if is_own and (entry := everywhere.allowed_hosts.match(host, port)):
        return ("allow", f"{evidence}; already allowed by {entry.file.name}") if evidence else None
    if use.projects and (file := repository_grant(use, usage)):
        return "review", f"allowed only by {file.name}, which comes with the repository"
    own = _own_grant(use, usage) if use.projects else None
    named = (host, port) in usage.mentions and not usage.coverage.sees_listed_hosts
    if not evidence and not (own and named):
        return "review", _lack(use)
    if doubt := _doubt(use, usage):
        return "review", f"{doubt}; {evidence or 'named in a command'}"
    if own:
        return (
            "allow",
            f"{evidence or 'named in a command'}; strict mode drops it from {own.file.name}",
        )
    return "allow", evidence


def _granting(use: Use, usage: Usage) -> Iterator[Entry]:
    for project in sorted(use.projects):
        yield from usage.policies[project].listed_hosts.all_matches(use.host, use.port)


def _own_grant(use: Use, usage: Usage) -> Entry | None:
    return next((entry for entry in _granting(use, usage) if _is_users_own(entry.file)), None)


def repository_grant(use: Use, usage: Usage) -> SettingsFile | None:
    """The file that came with a repository, if nothing else let the work reach a host."""
    if use.unlisted or use.approved or usage.policies[None].allowed_hosts.match(use.host, use.port):
        return None
    files = [entry.file for entry in _granting(use, usage)]
    return files[0] if files and not any(map(_is_users_own, files)) else None


def _of_other_agents(usage: Usage, beside: Iterable[Usage], is_own: bool) -> Iterator[Item]:
    """What one agent needed is no evidence that another does."""
    policy = usage.policies[None]
    for other in beside:
        for use in other.uses.values():
            is_known = is_own and policy.allowed_hosts.match(use.host, use.port)
            if use.reached and not is_known and (judged := _judge(use, usage, is_own)):
                entry, why = domains.entry_for(use.host, use.port), judged[1]
                if judged[0] == "never":
                    yield Item(entry, "never", why, [use])
                else:
                    title = other.policies.agent.words.title
                    yield Item(entry, "review", f"only {title} reached it", [use])


def _judge_wildcard(use: Use, usage: Usage) -> tuple[Group, str] | None:
    if found := host_danger(use.host):
        return "never", found.why
    if usage.policies[None].allowed_hosts.match(use.host, use.port):
        return None
    return "review", f"a wildcard, declared {plural(use.declared, 'time')}"


def _evidence(use: Use, usage: Usage) -> str:
    """The strongest first. A declaration counts only where no verdict says better."""
    if not use.reached and _never_resolved(use, usage):
        return ""
    counts = (
        ("reached", use.reached - use.doubted),
        ("approved", use.approved),
        ("declared", use.declared_unseen),
    )
    return ", ".join([f"{verb} {plural(count, 'time')}" for verb, count in counts if count])


def _never_resolved(use: Use, usage: Usage) -> bool:
    # A declaration seldom has a port, and the verdicts of its host are under theirs.
    web = [usage.uses.get((use.host, port)) for port in (80, 443) if use.port is None]
    alike = [use, *filter(None, web)]
    return any(other.unresolved for other in alike) and not any(other.reached for other in alike)


def _lack(use: Use) -> str:
    """Why nothing speaks for a host."""
    if use.is_ssh_alias:
        return ALIAS
    if use.doubted:
        return "reached according to a log line that a command may have printed"
    if use.unresolved:
        return f"its name never resolved ({plural(use.unresolved, 'attempt')})"
    if use.declared:
        return f"declared {plural(use.declared, 'time')}, and never reached"
    if use.recorded:
        return f"only ever refused ({plural(use.denied, 'time')})"
    return "only inferred, from a command's " + ("output" if use.denied else "text")


def _doubt(use: Use, usage: Usage) -> str | None:
    if not isinstance(usage, Team):
        return _oddity(use, use.command)
    # Any one bundle can supply a host's example.
    return _oddity(use, None) or usage.doubt(use)


def _oddity(use: Use, command: str | None) -> str | None:
    if use.is_ssh_alias:
        return ALIAS
    if hosts.literal(use.host) or hosts.is_loopback(use.host):
        return "an address literal or loopback"
    if hosts.is_telemetry(use.host):
        return "telemetry"
    if use.port == 22 and (hosts.is_forge(use.host) or _runs_git(command)):
        return None
    return None if use.port in (None, 80, 443) else "an odd port"


def _runs_git(command: str | None) -> bool:
    return any(part.program == "git" for part in shell.parse(command or "").parts)


def _is_users_own(file: SettingsFile) -> bool:
    """A local file is the user's, unless the repository has it checked in."""
    return file.scope == "local" and not may_be_checked_in(file.path)


def _idle_project_entries(usage: Usage, here: str) -> Iterator[Item]:
    """Strict mode drops what project files allow, so each such entry has to be accounted for."""
    seen = [*usage.uses, *usage.mentions]
    for project in sorted({here, *usage.coverage.projects}):
        for entry in usage.policies[project].listed_hosts:
            if entry.file.scope not in ("local", "project") or domains.flaw(entry.value):
                continue
            if not any(domains.matches(entry.value, *place) for place in seen):
                yield _idle(entry, usage, project)


def _idle(entry: Entry, usage: Usage, project: str) -> Item:
    name, port = domains.split_entry(entry.value)
    listed, where = entry.value.lower(), f"in {entry.file.name}"
    if found := host_danger(listed):
        return Item(listed, "never", f"{where}; {found.why}", [])
    if usage.policies[None].denied_hosts.match(name.replace("*", "any"), port):
        return Item(listed, "never", f"{where}; on the deny list", [])
    return Item(listed, "review", f"{where}; {_disuse(usage, project)}", [])


def _disuse(usage: Usage, project: str) -> str:
    if not usage.coverage.sees_listed_hosts:
        return "its use is unknown without captured verdicts"
    if usage.shortcomings:
        return "its use is unknown after a gap"
    if project not in usage.coverage.projects or not usage.coverage.is_enough:
        return "its use is unknown after so little work"
    return "never used"


def _accept(name: str, items: Iterable[Item], was_rejected: bool) -> None:
    exact = [item for item in items if item.entry == name]
    named = exact or [item for item in items if split_endpoint(item.entry)[0] == name]
    if not named and not was_rejected:
        raise Refusal(f"--accept {name}: the proposal has no such host", USAGE)
    for item in named:
        if item.group == "never" and not was_rejected:
            raise Refusal(f"--accept {name}: it is never proposed ({item.why})", USAGE)
        if item.group == "review":
            item.group, item.why = "allow", f"accepted ({item.why})"


def wildcards(entries: Iterable[str]) -> list[str]:
    """Only ever a suggestion."""
    listed = {split_endpoint(entry)[0] for entry in entries}
    parents = Counter(n.partition(".")[2] for n in listed if not hosts.literal(n) and "*" not in n)
    crowded = (
        parent for parent, count in parents.items() if count >= WILDCARD_FROM and "." in parent
    )
    return sorted(f"*.{parent}" for parent in crowded if not host_danger(f"*.{parent}"))
