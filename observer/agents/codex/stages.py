"""What each stage of the rollout does to config.toml. Stage 1 opens a network that was closed."""

import stat
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import structs

from collectors.codex import logfilter
from collectors.codex.loglines import DIRECTIVES, TARGETS
from observer.agents.codex import editing, hosts, keys, profile, protections
from observer.agents.codex.loosening import openings as openings
from observer.agents.codex.policy import Policy
from observer.agents.drafts import Draft
from observer.agents.interface import Briefing
from observer.agents.settings import MISSING, Data, SettingsFile, lookup
from observer.errors import FAILED, Refusal
from observer.grants.hosts import PASTE_AND_TUNNEL
from observer.locations import abbreviate, config_file

CARVE_OUTS: Sequence[str] = ()
LOG_FILTER = "RUST_LOG"
LOG_LINE = f"{LOG_FILTER}=error,{DIRECTIVES}"
BREAKAGE = (
    "Behind the proxy, ssh and git over ssh fail, and loopback is refused unless it is listed.",
    "The first refused host ends the whole command.",
    "Tools' caches in your home stay read-only. `observer report` names the variable for each.",
)
CAPTURE = (
    "Run `codex app-server daemon restart`, so that interactive sessions log",
    "their hosts. Start headless ones as `observer run -- codex exec`. Work",
    "for a few days, then run `observer propose --agent codex`.",
)


def stage_one(file: SettingsFile, carve_outs: bool) -> Draft:
    draft = Draft(file)
    before = editing.policy_after(draft)
    if why := next(hindrances(before), None):
        raise Refusal(f"nothing was changed: {why}", FAILED)
    table = editing.proxy_network(draft)
    # A list that the user has written stays as strict as it is, even an empty one.
    lists = (e for e in before.listed_hosts if e.path[0] in (keys.PROFILES, *keys.PROXY))
    is_strict = any(lists) or (before.strict and not before.offline) or before.managed_only
    if not is_strict and not before.catch_alls:
        editing.set_domain(draft, table, "*", "allow")
    policy = editing.policy_after(draft)
    if policy.catch_alls:
        named = {entry.value for entry, _ in policy.domains}
        for host in (host for host in PASTE_AND_TUNNEL if host not in named):
            editing.set_domain(draft, table, host, "deny")
    if before.offline and policy.catch_alls:
        protections.hide_credentials(draft)
    protections.protect_evidence(draft)
    _log_verdicts(draft, policy)
    if why := next(_overridden(draft), None):
        raise Refusal(f"nothing was changed: {why}", FAILED)
    return draft


def _log_verdicts(draft: Draft, policy: Policy) -> None:
    # A session that does without the daemon keeps a log only where this is set.
    if not policy.setting(keys.LOG_DIRECTORY):
        draft.set(keys.LOG_DIRECTORY, abbreviate(profile.directory() / "log"))
    if logfilter.in_dotenv(profile.directory()) is not None or _is_dotenv_locked():
        return
    draft.first_lines[profile.directory() / ".env"] = LOG_LINE
    # Commands would inherit it. The two forms do not mix, and a list replaces a lower layer's.
    excluded = policy.setting(keys.ENVIRONMENT, "exclude")
    if policy.setting(keys.ENVIRONMENT, "filters"):
        draft.merge((keys.ENVIRONMENT, "filters", LOG_FILTER), "exclude")
    elif not excluded or excluded.file.scope == "user":
        draft.add((keys.ENVIRONMENT, "exclude"), LOG_FILTER)


def _is_dotenv_locked() -> bool:
    """It can be read-only, or the pipe of a password manager."""
    path = profile.directory() / ".env"
    return path.exists() and not (path.is_file() and path.stat().st_mode & stat.S_IWUSR)


def briefing(draft: Draft) -> Briefing:
    before, after = editing.policy_after(Draft(draft.file)), editing.policy_after(draft)
    return Briefing(
        opens=list(_network_opened(before, after)),
        provisions=list(_provisions(before, after)),
        breakage=BREAKAGE,
        obstacles=list(_logging_obstacles()),
        restart="It holds for new threads.",
        capture=CAPTURE,
    )


def _network_opened(before: Policy, after: Policy) -> Iterator[str]:
    if not before.offline:
        return
    if not after.catch_alls:
        yield "Codex's commands have no network today. This lets them reach the hosts on your list."
        return
    yield (
        "Codex's commands have no network today. Stage 1 lets them reach EVERY public host, but"
        " for a few paste and tunnel services, until stage 2 narrows that."
    )
    readable = ", ".join(protections.readable_credentials(after))
    yield f"They can send out whatever they can read{f', such as {readable}' if readable else ''}."


def _provisions(before: Policy, after: Policy) -> Iterator[str]:
    yield "Commands reach the network only through Codex's proxy, which is experimental."
    yield f"{abbreviate(profile.directory() / '.env')} has Codex log each host that they ask for."
    if before.full_access:
        yield "Full access ends: commands can write only in the project and in /tmp."
    if not after.catch_alls:
        yield "Your allowlist stays as it is, so a host that is not on it is refused."
    if not after.selection:
        yield "In a project that you have not trusted, commands stay read-only, with no network."
    if not after.profiles:
        yield _unprotected(after)
    elif before.is_older_form and before.selection:
        yield f"{keys.MODE} no longer counts, since {keys.DEFAULT} overrides it."
    if after.hides_files and not before.hides_files:
        yield (
            "Your credentials are hidden. While any path is, allow rules take no command out of"
            " the sandbox, and an approved command stays behind the proxy and cannot read them."
        )


def _unprotected(policy: Policy) -> str:
    """Only a profile can protect a path, and to select one has a price."""
    exposed = "your credentials stay readable"
    at_home = Policy(policy.files, Path.home())
    if at_home.judge_path(str(config_file()), True).verdict == "allow":
        exposed += ", and a session in ~ can write observer's config, so the daemon holds alerts"
    price = "approved commands lose ssh"
    if not policy.selection:
        price += " and untrusted projects become writable"
    return (
        f'With no permission profile, {exposed}; set {keys.DEFAULT} = "{keys.WORKSPACE}" before'
        f" init to end that, but {price}."
    )


def _logging_obstacles() -> Iterator[str]:
    theirs = logfilter.in_dotenv(profile.directory())
    name = abbreviate(profile.directory() / ".env")
    if theirs is None and _is_dotenv_locked():
        yield f"{name} cannot be edited, so hosts are missed until it has {LOG_LINE}."
    elif theirs is not None and not all(logfilter.shows(theirs, target) for target in TARGETS):
        yield f"{name} sets {LOG_FILTER}, so hosts are missed until you append ,{DIRECTIVES} to it."


def stage_two(file: SettingsFile, entries: Iterable[str]) -> Draft:
    draft, entries = Draft(file), list(entries)
    if entries or not editing.policy_after(draft).offline:
        narrow(draft, entries)
    return draft


def narrow(draft: Draft, entries: list[str]) -> None:
    """Put a list in the place of `*`."""
    table = editing.proxy_network(draft)
    policy = editing.policy_after(draft)
    for entry in policy.written_domains:
        is_open = hosts.is_everything(hosts.normalised(str(entry.path[-1])))
        if is_open and entry.value == "allow" and entry.file.path == draft.file.path:
            draft.remove(tuple(map(str, entry.path)))
    for name in map(hosts.normalised, entries):
        if not (policy.listed_hosts.match(name, None) or policy.denied_hosts.match(name, None)):
            editing.set_domain(draft, table, name, "allow")


def sandbox_of(draft: Draft) -> Data:
    """Less the keys that can hold a secret, such as a proxy's address."""
    found = _without_secrets({key: draft.data[key] for key in keys.SANDBOX if key in draft.data})
    if isinstance(proxy := lookup(draft.data, keys.PROXY), bool | dict):
        found |= _without_secrets({"features": {"network_proxy": proxy}})
    return found


def _without_secrets(table: Data) -> Data:
    return {
        name: _without_secrets(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if name not in ("proxy_url", "socks_url", "mitm", "credentials")
    }


def allowlist_of(sandbox: Data) -> Data:
    return sandbox


def suggestions(files: list[SettingsFile]) -> list[str]:
    found = ["Codex ignores ports: each host is open on all of them."]
    if Policy(files).offline:
        found.append("Codex's commands have no network today, and this OPENS it to these hosts.")
    return found


def hindrances(policy: Policy) -> Iterator[str]:
    """Reasons to leave user settings alone."""
    for file in policy.files:
        if file.unreadable or file.faults:
            yield f"{file.name} cannot be read, so it may override the result"
    for entry, why in policy.stoppers():
        yield f"Codex does not start: in {entry.file.name}, {why}"


def _overridden(draft: Draft) -> Iterator[str]:
    after = editing.policy_after(draft)
    if after.full_access or after.offline or not after.has_proxy:
        yield "the files in /etc/codex override this, so Codex would ignore the result"


def refusals(files: list[SettingsFile], draft: Draft, to_user: bool) -> Iterator[str]:
    if not to_user or not draft.changes:
        return
    after = editing.policy_after(draft)
    yield from hindrances(after)
    yield from _overridden(draft)
    if after.managed_only:
        yield "requirements.toml has managed_allowed_domains_only, so Codex would ignore this list"
    for entry in after.catch_alls:
        yield f'"{entry.value}" in {entry.file.name} allows every host, so a list would do nothing'


def undone(file: SettingsFile, data: Data) -> Data:
    """Keep what later edits rely on: the profile that holds them, and the proxy."""
    draft = Draft(structs.replace(file, data=data))
    before = editing.policy_after(Draft(file))
    if any(lookup(data, (keys.PROFILES, name)) is not MISSING for name in before.profiles):
        parents = ((keys.PROFILES, name, "extends") for name in before.profiles)
        for key in ((keys.DEFAULT,), *parents):
            if (value := lookup(file.data, key)) is not MISSING:
                draft.set(key, value)
    after = editing.policy_after(draft)
    is_online = not (after.offline or after.full_access)
    if before.has_proxy and (is_online or isinstance(draft.get(keys.PROXY), dict)):
        editing.switch_proxy_on(draft)
    if not any(before.stoppers()):
        for _, why in after.stoppers():
            raise Refusal(f"nothing was changed: Codex would not start, since {why}", FAILED)
    return draft.data
