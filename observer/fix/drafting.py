"""Turn fixes into one draft of the user's settings."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct, structs

from observer.agents.drafts import Draft, require_valid
from observer.agents.interface import Agent
from observer.diagnosis.case import Fix, here
from observer.errors import FAILED, Refusal
from observer.grants.types import Host, Socket, WritePath
from observer.setup import caches

SET_UP = (
    "Give sandboxed commands caches and variables of their own. This opens nothing of yours, and"
    " holds for sessions that start afterwards."
)
VERBS = {Host: "Allow the host", WritePath: "Let commands write in", Socket: "Allow sockets at"}


class Plan(Struct):
    """`steps` say what the draft does, each with its risk."""

    draft: Draft
    steps: list[str] = []


def begin(agent: Agent) -> Plan:
    """An empty plan, unless the agent would ignore any change to the user's settings."""
    user = require_valid(agent.files.load(agent.files.user_path(), "user"))
    if why := next(agent.grants.obstacles(agent.files.discover(None), None), None):
        raise Refusal(f"nothing was changed: {why}", FAILED)
    return Plan(Draft(user))


def add(plan: Plan, agent: Agent, fixes: Sequence[Fix]) -> None:
    for fix in fixes:
        if fix.sets_up:
            plan.steps += filter(None, (SET_UP, caches.add_to(plan.draft)))
        if grant := fix.grant:
            (value,) = structs.astuple(grant)
            step = f"{VERBS[type(grant)]} {value}. Risk: {grant.risk}."
            plan.steps += filter(None, (step, agent.grants.add(plan.draft, grant)))
        if fix.directory:
            plan.draft.directories.append(Path(here(fix.directory)))
            plan.steps.append(f"Make {fix.directory}: its grant does nothing until it exists.")
