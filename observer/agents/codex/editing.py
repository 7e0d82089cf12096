"""The edits that both stages and `fix` make, in whichever form the user's settings have."""

import os

from msgspec import structs

from observer.agents.codex import files, hosts, keys, profile
from observer.agents.codex.model import Settings, Steps
from observer.agents.codex.policy import Policy
from observer.agents.drafts import Draft
from observer.agents.settings import BACKUPS, MISSING
from observer.locations import abbreviate

OURS = "observer"


def policy_after(draft: Draft) -> Policy:
    """The draft among this machine's other files, with no project."""
    drafted = structs.replace(draft.file, data=draft.data)
    others = files.discover(None) if draft.file.scope == "user" else []
    return Policy(others).replacing(drafted)


def keeps_older_form(policy: Settings) -> bool:
    """With no profile selected, untrusted projects are read-only. Any profile would end that."""
    return policy.is_older_form and policy.lineage == [keys.WORKSPACE]


def network_table(policy: Settings) -> Steps:
    if keeps_older_form(policy):
        return keys.PROXY
    return keys.PROFILES, (policy.profiles or [OURS])[0], "network"


def select_profile(draft: Draft) -> Policy:
    """A built-in profile cannot be added to, so one of ours comes to extend it."""
    policy = policy_after(draft)
    if policy.profiles:
        _hide_backups(draft, policy)
    if policy.profiles or keeps_older_form(policy):
        return policy
    name = OURS
    while policy.setting(keys.PROFILES, name):
        name += "-2"
    draft.set(keys.DEFAULT, name)
    base = keys.WORKSPACE if policy.full_access else policy.lineage[0]
    draft.set((keys.PROFILES, name, "extends"), base)
    return policy_after(draft)


def _hide_backups(draft: Draft, policy: Policy) -> None:
    """Each write copies the file there, with the tokens for which it is hidden."""
    paths = (draft.file.path, os.path.realpath(profile.directory() / BACKUPS))
    verdicts = [policy.judge_path(str(path), False).verdict for path in paths]
    if draft.file.scope == "user" and verdicts == ["deny", "allow"]:
        draft.merge((keys.PROFILES, policy.profiles[0], "filesystem", abbreviate(paths[1])), "deny")


def proxy_network(draft: Draft) -> Steps:
    """Switch on the network and the proxy. Returns the table that takes the domains."""
    policy = select_profile(draft)
    table = network_table(policy)
    if policy.offline:
        draft.set(
            (keys.OLDER, "network_access") if table == keys.PROXY else (*table, "enabled"), True
        )
    switch_proxy_on(draft)
    return table


def switch_proxy_on(draft: Draft) -> None:
    policy = policy_after(draft)
    if policy.has_proxy:
        return
    # A boolean would replace a lower layer's table, and its deny list with it.
    is_table = keeps_older_form(policy) or isinstance(policy.value(*keys.PROXY), dict)
    if is_table:
        make_proxy_a_table(draft)
    draft.set((*keys.PROXY, "enabled") if is_table else keys.PROXY, True)


def make_proxy_a_table(draft: Draft) -> None:
    if isinstance(switch := draft.get(keys.PROXY), bool):
        draft.remove(keys.PROXY)
        draft.set((*keys.PROXY, "enabled"), switch)


def set_domain(draft: Draft, table: Steps, entry: str, verdict: str) -> None:
    if table == keys.PROXY:
        make_proxy_a_table(draft)
    key = (*table, "domains", hosts.normalised(entry))
    if draft.get(key) is MISSING:
        draft.set(key, verdict)
