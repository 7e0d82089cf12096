"""Stage 1 for this user: the change, and all that they should know before it is made."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct, structs

from observer import locations
from observer.agents import drafts
from observer.agents.drafts import Draft
from observer.agents.interface import Agent, Briefing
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
    draft: Draft
    briefing: Briefing
    limits: list[Limit] = []
    wanted_carve_outs: list[str] = []


def plan(agent: Agent, carve_outs: bool, used: Sequence[str]) -> Plan:
    """`used` are programs that the user's history shows."""
    user = drafts.require_valid(agent.files.load(agent.files.user_path(), "user"))
    draft = agent.stages.stage_one(user, carve_outs)
    briefing = agent.stages.briefing(draft)
    if not agent.tooling:
        return Plan(draft, briefing)
    for path in LOGINS:
        if Path(path).expanduser().is_file():
            agent.tooling.hide(draft, path)
    by_hand = caches.add_to(draft)
    obstacles = [*briefing.obstacles, *filter(None, [by_hand])]
    drafted = agent.files.parse(user.emptied(), agent.text.render(draft.data, None))
    excluded = draft.items(agent.grants.key_of(Exclusion))
    return Plan(
        draft,
        structs.replace(briefing, provisions=list(_provisions(agent)), obstacles=obstacles),
        limits_of(Machine(agent.policy_of(drafted), used)),
        [p for p in agent.stages.CARVE_OUTS if p in used and f"{p} *" not in excluded],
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
