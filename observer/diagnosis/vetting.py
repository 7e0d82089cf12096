"""Whether a grant may be offered or applied: the one check, and then this user's own policy."""

import os

from collectors.endpoints import split_endpoint
from collectors.paths import has_glob, is_under
from collectors.redact import CUT
from observer.agents import registry
from observer.diagnosis.case import Case, here
from observer.grants import places, safety
from observer.grants.contents import danger_within
from observer.grants.safety import Danger
from observer.grants.types import Grant, Host, MachService, Socket, WritePath

PATTERN = Danger("unclear", "settings would take this name for a pattern")


def danger(case: Case, grant: Grant) -> Danger | None:
    match grant:
        case WritePath(name) | Socket(name) | MachService(name) if _is_pattern(name):
            return PATTERN
    # Finding the profiles is slow, and no host is among them.
    profiles = [] if isinstance(grant, Host) else [agent.profile() for agent in registry.every()]
    if found := safety.danger(grant, profiles):
        return found
    if isinstance(grant, Host) and case.policy.denied_hosts.match(*split_endpoint(grant.entry)):
        return Danger("leak", "it is on the deny list")
    return _of_write(case, grant.path) if isinstance(grant, WritePath) else None


def obstacle(case: Case, grant: Grant | None) -> str | None:
    """Why the agent would ignore the change, or make a leak of it."""
    return next(case.agent.grants.obstacles(case.policy.files, grant), None)


def _is_pattern(name: str) -> bool:
    """What redaction has cut or hidden counts too: it is no longer the name."""
    return has_glob(name) or CUT in name


def _of_write(case: Case, path: str) -> Danger | None:
    whole = here(path)
    if whole.startswith("/dev/"):
        return Danger("escape", "it is a device")
    for spelling in dict.fromkeys((whole, os.path.realpath(whole))):
        if found := _closed_by_user(case, spelling):
            return found
    return danger_within(os.path.realpath(whole)) if case.local else None


def _closed_by_user(case: Case, path: str) -> Danger | None:
    for credential in case.policy.credential_paths():
        if is_under(credential.casefold(), path.casefold()):
            return Danger("credential", f"it holds {places.portable(credential)}, a credential")
    for writing, kind in ((False, "hides"), (True, "write-denies")):
        ruling = case.policy.judge_path(path, writing)
        if ruling.verdict == "deny" and ruling.entry:
            return Danger("escape", f"{ruling.entry.file.name} {kind} it")
    return None
