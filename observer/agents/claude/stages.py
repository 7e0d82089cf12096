"""What each stage of the rollout adds to a settings file. Neither takes anything away."""

from collections.abc import Iterable

from collectors import shell
from collectors.endpoints import split_endpoint
from observer import locations
from observer.agents.claude import keys
from observer.agents.claude.files import MISSING, SettingsFile
from observer.changes.editing import Draft
from observer.events.knowledge import PROBE_HOST
from observer.grants import domains, places
from observer.grants.hosts import PASTE_AND_TUNNEL
from observer.ingest.snapshot import Snapshot

CARVE_OUTS = ("op", "docker", "ssh")
VARIABLES = (
    "ANTHROPIC_API_KEY",
    "GH_TOKEN",
    "GITHUB_TOKEN",
    "GITHUB_PERSONAL_ACCESS_TOKEN",
    "NPM_TOKEN",
)
BREAKAGE = (
    "Commands can write only in the project, and reach the network only through the proxy.",
    "Plain `claude -p` refuses every unlisted host.",
    "On Linux, the sandbox's placeholder files make `git add -A` and `git stash -u` fail.",
    "Commands lose GH_TOKEN, GITHUB_TOKEN and NPM_TOKEN: `gh` without a stored login, and"
    " `npm publish`, stop working.",
    "~/.ssh, ~/.gnupg, ~/.netrc, ~/.npmrc and ~/.aws/credentials look absent to commands.",
)


def own_paths() -> list[str]:
    """What a sandboxed command must not write, or it could forge our evidence."""
    config = locations.config_file()
    holder = config.parent if config.parent.name == locations.NAME else config
    return list(dict.fromkeys(map(locations.abbreviate, (locations.state_dir(), holder))))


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
        _hide(draft, place.rstrip("/"), place.endswith("/"))
    for name in VARIABLES:
        if not _mode_of(draft, keys.CREDENTIAL_VARIABLES, "name", name):
            draft.add(keys.CREDENTIAL_VARIABLES, {"name": name, "mode": "deny"})
    return draft


def _hide(draft: Draft, path: str, is_directory: bool) -> None:
    # A deny would win over the user's mask, and break the tool that the mask lets work.
    if _mode_of(draft, keys.CREDENTIAL_FILES, "path", path) == "mask":
        return
    draft.add(keys.DENY_READ, path)
    if not _mode_of(draft, keys.CREDENTIAL_FILES, "path", path):
        draft.add(keys.CREDENTIAL_FILES, {"path": path, "mode": "deny"})
    draft.add("permissions.deny", f"Read({path}{'/**' if is_directory else ''})")


def _mode_of(draft: Draft, key: str, field: str, name: str) -> str | None:
    entries = [] if draft.get(key) is MISSING else draft.get(key)
    return next((e["mode"] for e in entries if locations.abbreviate(e[field]) == name), None)


def stage_two(file: SettingsFile, entries: Iterable[str]) -> Draft:
    draft = Draft(file)
    draft.switch_on("sandbox.enabled")
    draft.switch_on(keys.STRICT)
    listed = [] if draft.get(keys.ALLOWED) is MISSING else list(draft.get(keys.ALLOWED))
    for entry in entries:
        host, port = split_endpoint(entry)
        # An entry with a port does not stand in for one without.
        if not any(domains.matches(known, host, port or -1) for known in listed):
            draft.add(keys.ALLOWED, entry)
    return draft


def carve_outs_in_use(snapshot: Snapshot) -> list[str]:
    used = set()
    for command in snapshot.commands(words=CARVE_OUTS):
        used |= {part.program for part in shell.parse(command.text or "").parts} & set(CARVE_OUTS)
    return [program for program in CARVE_OUTS if program in used]
