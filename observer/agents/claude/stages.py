"""What each stage of the rollout adds to a settings file. Neither takes anything away."""

import os
import shlex
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence

from collectors.endpoints import split_endpoint
from observer import locations
from observer.agents.claude import files as settings_files
from observer.agents.claude import keys, profile, safeguards, trial
from observer.agents.claude.model import Settings
from observer.agents.claude.wiring import wire as wire
from observer.agents.drafts import Draft
from observer.agents.interface import Briefing
from observer.agents.settings import (
    MISSING,
    Data,
    SettingsFile,
)
from observer.grants import domains, places
from observer.grants.hosts import PASTE_AND_TUNNEL, PROBE_HOST
from observer.locations import own_paths

CARVE_OUTS: Sequence[str] = ("op", "docker", "ssh")
VARIABLES = (
    "ANTHROPIC_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "NPM_TOKEN",
)
BREAKAGE: Sequence[str] = (
    "Commands can write only in the project, in $TMPDIR and in their own cache. So `make install`,"
    " `pip install --user`, `npm install -g`, `cargo install`, `go install` and `git clone` to a"
    " place outside the project fail: run those yourself.",
    "Commands reach the network only through the proxy, and no Unix socket. Plain `claude -p`"
    " refuses every unlisted host.",
    "~/.ssh, ~/.gnupg, ~/.netrc, ~/.npmrc and ~/.aws/credentials are hidden from commands, and so"
    " are GH_TOKEN, GITHUB_TOKEN and NPM_TOKEN.",
)


def stage_one(file: SettingsFile, carve_outs: bool) -> Draft:
    draft = Draft(file)
    draft.switch_on("sandbox.enabled")
    if draft.get("sandbox.autoAllowBashIfSandboxed") is MISSING:
        draft.switch_on("sandbox.autoAllowBashIfSandboxed")
    for program in CARVE_OUTS if carve_outs else ():
        draft.add(keys.EXCLUDED, f"{program} *")
    for host in (*PASTE_AND_TUNNEL, PROBE_HOST):
        draft.add(keys.DENIED, host)
    for path in own_paths():
        draft.add(keys.DENY_WRITE, path)
    # A write-denied path that does not exist gets a placeholder from the sandbox.
    draft.directories.append(locations.config_file().parent)
    for place in places.STAGE_ONE_CREDENTIALS:
        hide(draft, place)
    for name in VARIABLES:
        if not _mode_of(draft, keys.CREDENTIAL_VARIABLES, "name", name):
            draft.add(keys.CREDENTIAL_VARIABLES, {"name": name, "mode": "deny"})
    return draft


def briefing(draft: Draft) -> Briefing:
    restart = "Restart the sessions that are running: they lack the sandbox's variables."
    return Briefing((), (), BREAKAGE, list(_obstacles()), restart, list(_alias(profile.NAME)))


def _obstacles() -> Iterator[str]:
    policy = Settings(settings_files.discover(None))
    if why := trial.obstacle(policy.files):
        yield f"The sandbox cannot start here: {why}"
    enabled = policy.switch
    if enabled and enabled.file.scope == "managed" and not enabled.value:
        yield f"{enabled.file.name} switches the sandbox off, whatever we write."


def _alias(client: str) -> Iterator[str]:
    name = f"observer-{client}"
    beside = os.path.join(os.path.dirname(os.path.abspath(sys.argv[0])), name)
    found = shutil.which(name)
    is_on_path = found and os.path.realpath(found) == os.path.realpath(beside)
    program = beside if os.path.exists(beside) and not is_on_path else name
    yield "Put this in your shell's start-up file, work for a few days, then run"
    yield "`observer propose`:"
    yield f"  alias {client}={shlex.quote(shlex.quote(program))}"


def hide(draft: Draft, path: str) -> None:
    """A directory's path ends in a slash."""
    path, is_directory = path.rstrip("/"), path.endswith("/")
    # A deny would win over the user's mask, and break the tool that the mask lets work.
    if _mode_of(draft, keys.CREDENTIAL_FILES, "path", path) == "mask":
        return
    draft.add(keys.DENY_READ, path)
    if not _mode_of(draft, keys.CREDENTIAL_FILES, "path", path):
        draft.add(keys.CREDENTIAL_FILES, {"path": path, "mode": "deny"})
    draft.add("permissions.deny", f"Read({path}{'/**' if is_directory else ''})")


def _mode_of(draft: Draft, key: str, field: str, name: str) -> str | None:
    entries = draft.items(key)
    return next((e["mode"] for e in entries if locations.abbreviate(e[field]) == name), None)


def stage_two(file: SettingsFile, entries: Iterable[str]) -> Draft:
    draft = Draft(file)
    draft.switch_on("sandbox.enabled")
    draft.switch_on(keys.STRICT)
    listed = draft.items(keys.ALLOWED)
    for entry in entries:
        host, port = split_endpoint(entry)
        # An entry with a port does not stand in for one without.
        if not any(domains.matches(known, host, port or -1) for known in listed):
            draft.add(keys.ALLOWED, entry)
    return draft


def sandbox_of(draft: Draft) -> Data:
    return {"sandbox": draft.data.get("sandbox", {})}


def allowlist_of(sandbox: Data) -> Data:
    network = sandbox.get("sandbox", {}).get("network", {})
    shown = {key: network[key] for key in ("strictAllowlist", "allowedDomains") if key in network}
    return {"sandbox": {"network": shown}}


def suggestions(files: list[SettingsFile]) -> list[str]:
    if Settings(files).flag("sandbox.failIfUnavailable"):
        return []
    return ["Set sandbox.failIfUnavailable: without it, a sandbox that cannot start is skipped."]


def openings(file: SettingsFile, data: Data) -> list[str]:
    return []


def undone(file: SettingsFile, data: Data) -> Data:
    return data


def refusals(files: list[SettingsFile], draft: Draft, to_user: bool) -> Iterator[str]:
    yield from safeguards.leaks(Settings([*files, draft.file]), draft)
    if to_user:
        yield from safeguards.overrides(Settings(files))
