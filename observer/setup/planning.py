"""Stage 1 for this user: the change, and all that they should know before it is made."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from observer import locations
from observer.agents import drafts
from observer.agents.drafts import Draft
from observer.agents.interface import Agent
from observer.grants.types import Exclusion
from observer.setup import caches, copies
from observer.setup.limits import Limit
from observer.setup.machine import Machine, limits_of

# These name no source, so a tool that lacks them is refused, and never goes elsewhere instead.
LOGINS = (
    *("~/.cargo/credentials.toml", "~/.cargo/credentials", "~/.pypirc", "~/.pgpass"),
    *("~/.git-credentials", "~/.config/git/credentials", "~/.config/gh/hosts.yml"),
    *("~/.docker/config.json", "~/.gem/credentials"),
)


class Plan(Struct, frozen=True):
    """`obstacles` keep the sandbox, or our set-up of it, from working at all."""

    draft: Draft
    provisions: list[str]
    breakage: Sequence[str]
    limits: list[Limit]
    wanted_carve_outs: list[str]
    obstacles: list[str]


def plan(agent: Agent, carve_outs: bool, used: Sequence[str]) -> Plan:
    """`used` are programs that the user's history shows."""
    user = drafts.require_valid(agent.files.load(agent.files.user_path(), "user"))
    draft = agent.stages.stage_one(user, carve_outs)
    for path in LOGINS:
        if Path(path).expanduser().is_file():
            agent.stages.hide(draft, path)
    by_hand = caches.add_to(draft)
    drafted = agent.files.parse(user.emptied(), agent.text.render(draft.data, None))
    machine = Machine(agent.policy_of(drafted), used)
    excluded = draft.items(agent.grants.key_of(Exclusion))
    return Plan(
        draft,
        list(_provisions(agent)),
        agent.stages.BREAKAGE,
        limits_of(machine),
        [p for p in agent.stages.CARVE_OUTS if p in used and f"{p} *" not in excluded],
        [*_obstacles(agent), *filter(None, [by_hand])],
    )


def _provisions(agent: Agent) -> Iterator[str]:
    yield (
        f"Sandboxed commands get caches of their own in"
        f" {locations.abbreviate(caches.directory(agent))}, so each package is downloaded once"
        " more. Your real caches stay read-only, and other commands see no change."
    )
    yield "`git add -A` works, and Node, yarn and Gradle use the sandbox's proxy."
    if settings := copies.user_npm_settings():
        yield "npm and pnpm read a copy of ~/.npmrc with no tokens, renewed when that changes."
        if left_out := copies.left_out(settings):
            yield f"The copy leaves out these, which are not known to be harmless: {left_out}."


def _obstacles(agent: Agent) -> Iterator[str]:
    policy = agent.policy_in(None)
    if why := agent.stages.obstacle(policy.files):
        yield f"The sandbox cannot start here: {why}"
    enabled = policy.switch
    if enabled and enabled.file.scope == "managed" and not enabled.value:
        yield f"{enabled.file.name} switches the sandbox off, whatever we write."
