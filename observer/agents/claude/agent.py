"""Claude Code, put together from its parts."""

from typing import TYPE_CHECKING

from observer import locations
from observer.agents.claude import profile
from observer.agents.claude.source import ClaudeWithSettings
from observer.agents.interface import Agent, Words
from observer.agents.registry import Part
from observer.grants.types import Profile

if TYPE_CHECKING:
    from observer.agents.claude import files, grant_keys, modes, outputs, policy, stages, text
else:
    files, grant_keys, modes, outputs, policy, stages, text = (
        Part(__package__, name)
        for name in ("files", "grant_keys", "modes", "outputs", "policy", "stages", "text")
    )

AGENT = Agent(
    name=profile.NAME,
    words=Words(
        title="Claude Code",
        hides="sandbox.filesystem.denyRead or a credentials entry",
        deny_write="sandbox.filesystem.denyWrite",
        invalid="the client drops it",
        temporary="$TMPDIR",
        how_to_capture="To record the hosts that commands reach, use `alias claude=observer-claude`"
        " or `observer run -- claude`.",
        telemetry_keys=("session.id", "tool_use_id"),
        fail_closed='{"sandbox":{"failIfUnavailable":true}}',
        forbid_retries='{"sandbox":{"allowUnsandboxedCommands":false}}',
    ),
    profile=lambda: Profile(profile.directory(), profile.VARIABLE, (".credentials.json",)),
    paths=lambda: {profile.NAME: profile.directory(), "managed settings": profile.managed_dir()},
    source=lambda: ClaudeWithSettings(profile.directory(), locations.spool_dir()),
    policy=lambda *given: policy.ClaudePolicy(*given),
    files=files,
    text=text,
    grants=grant_keys,
    modes=modes,
    outputs=outputs,
    stages=stages,
    tooling=stages,
)
