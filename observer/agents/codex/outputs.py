"""Stage 2 in another file than user settings."""

from collections.abc import Callable, Iterable, Iterator

from observer.agents.codex import editing, files, hosts, keys, profile, stages
from observer.agents.drafts import Draft
from observer.agents.settings import MISSING, SettingsFile
from observer.errors import USAGE, Refusal
from observer.grants.hosts import PASTE_AND_TUNNEL


def managed(file: SettingsFile, entries: Iterable[str]) -> Draft:
    """A requirements.toml whose list no user or project can add to."""
    team = Draft(file)
    team.set((keys.REQUIRED, "enabled"), True)
    team.set((keys.REQUIRED, "managed_allowed_domains_only"), True)
    # Full access would bypass the proxy.
    if team.get("allowed_sandbox_modes") is MISSING:
        team.set("allowed_sandbox_modes", ["read-only", "workspace-write"])
    if {"allowed_domains", "denied_domains"} & team.get(keys.REQUIRED).keys():
        raise Refusal(f"{file.name} has the older lists: move them into `domains` first", USAGE)
    for verdict, names in (("deny", PASTE_AND_TUNNEL), ("allow", entries)):
        for name in names:
            team.merge((keys.REQUIRED, "domains", hosts.normalised(name)), verdict)
    return team


def draft(file: SettingsFile, user: Draft, is_wanted: Callable[[str], bool]) -> Draft:
    """`user` is stage 2 in user settings. A new file starts as a copy of its sandbox."""
    policy = editing.policy_after(user)
    allowed = [entry.value for entry in policy.listed_hosts if is_wanted(entry.value)]
    if files.is_requirements(file):
        return managed(file, allowed)
    copy = Draft(file)
    if not file.exists:
        for key, value in stages.sandbox_of(user).items():
            copy.merge((key,), value)
        for entry in editing.policy_after(copy).listed_hosts:
            if not is_wanted(entry.value):
                copy.remove(tuple(map(str, entry.path)))
    stages.narrow(copy, allowed)
    table = editing.network_table(editing.policy_after(copy))
    for entry in policy.denied_hosts:
        editing.set_domain(copy, table, entry.value, "deny")
    return copy


def cautions(file: SettingsFile, in_force: list[SettingsFile]) -> Iterator[str]:
    place = profile.managed_dir() / files.REQUIREMENTS
    if file.scope == "managed" and file.path.parent != place.parent:
        yield f"Codex reads managed files only in {place.parent}, and requirements as {place}."
    elif file.scope != "managed":
        yield (
            "Codex merges this with your own config.toml: as a trusted project's"
            ' .codex/config.toml, or with --profile. A "*" there still allows every host.'
        )
