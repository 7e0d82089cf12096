"""Claude Code, put together from its parts."""

from observer import locations
from observer.agents.claude import files, grant_keys, keys, modes, outputs, profile, stages, text
from observer.agents.claude.policy import ClaudePolicy
from observer.agents.claude.source import ClaudeWithSettings
from observer.agents.interface import Agent, Words
from observer.grants.places import Profile

AGENT = Agent(
    name=profile.NAME,
    words=Words(
        title="Claude Code",
        deny_read=keys.DENY_READ,
        deny_write=keys.DENY_WRITE,
        fail_closed=keys.fragment("sandbox.failIfUnavailable", True),
        forbid_retries=keys.fragment(keys.ESCAPE_HATCH, False),
    ),
    profile=lambda: Profile(profile.directory(), profile.VARIABLE, (".credentials.json",)),
    paths=lambda: {profile.NAME: profile.directory(), "managed settings": profile.managed_dir()},
    source=lambda: ClaudeWithSettings(profile.directory(), locations.spool_dir()),
    policy=ClaudePolicy,
    files=files,
    text=text,
    grants=grant_keys,
    modes=modes,
    outputs=outputs,
    stages=stages,
)
