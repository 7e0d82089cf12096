"""Codex CLI, put together from its parts."""

from typing import TYPE_CHECKING

from collectors.records import EXCLUDED, OFF, RETRY
from observer.agents.codex import profile, source
from observer.agents.interface import Agent, Words
from observer.agents.registry import Part
from observer.grants.types import Profile

if TYPE_CHECKING:
    from observer.agents.codex import files, grant_keys, modes, outputs, policy, stages, text
else:
    files, grant_keys, modes, outputs, policy, stages, text = (
        Part(__package__, name)
        for name in ("files", "grant_keys", "modes", "outputs", "policy", "stages", "text")
    )

AGENT = Agent(
    name=profile.NAME,
    words=Words(
        title="Codex",
        hides='a "deny" entry of the permission profile',
        deny_write='a "read" entry of the permission profile',
        invalid="Codex does not start",
        temporary="/tmp",
        how_to_capture="`observer init --agent codex` has Codex log its proxy's verdicts. Start"
        " headless sessions as `observer run -- codex exec`.",
        last_resort="approve that one command when Codex asks to run it outside the sandbox",
        telemetry_keys=("conversation.id", "call_id"),
        escapes={
            RETRY: "approved escalation",
            EXCLUDED: "matches an allow rule",
            OFF: "full access",
        },
    ),
    profile=lambda: Profile(profile.directory(), profile.VARIABLE, profile.CREDENTIALS),
    paths=lambda: {profile.NAME: profile.directory(), "codex managed": profile.managed_dir()},
    source=source.make,
    policy=lambda *given: policy.Policy(*given),
    files=files,
    text=text,
    grants=grant_keys,
    modes=modes,
    outputs=outputs,
    stages=stages,
    starts_offline=True,
    writes_own_settings=True,
    proxies_loopback=True,
)
