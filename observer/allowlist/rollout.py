"""Where stage 2 goes, and whether it may."""

from pathlib import Path

from msgspec import Struct, structs

from collectors.endpoints import split_endpoint
from observer.agents.drafts import Draft, require_valid
from observer.allowlist.advice import Advice
from observer.errors import FAILED, Refusal


class Rollout(Struct):
    """An `inert` draft makes a new file that the client does not read by itself.

    `blocked` are the review hosts that it would refuse.
    """

    draft: Draft
    inert: bool
    blocked: list[str]


def plan(advice: Advice, output: Path | None, force: bool) -> Rollout:
    """With no `output`, it goes into user settings."""
    files, stages = advice.agent.files, advice.agent.stages
    user = require_valid(files.load(advice.user.path, "user"))
    if user.raw != advice.user.raw:
        raise Refusal(f"{user.path} changed meanwhile. Nothing was written.", FAILED)
    output = (output or user.path).absolute()
    to_user = output.resolve() == user.path.resolve()
    draft = advice.draft
    if not to_user:
        draft = stages.copy_into(require_valid(files.load(output, "flag")), advice.settings)
    if refusals := list(stages.refusals(advice.policy.files, draft, to_user)):
        raise Refusal(f"nothing was written: {'; '.join(dict.fromkeys(refusals))}", FAILED)
    if to_user and advice.proposal.obstacles and not force:
        raise Refusal("the proposal is not ready; --force applies it all the same", FAILED)
    inert = not to_user and not draft.file.exists and files.scope_of(output) == "user"
    return Rollout(draft, inert, _blocked(advice, draft))


def _blocked(advice: Advice, draft: Draft) -> list[str]:
    after = advice.policy.replacing(
        structs.replace(advice.user, raw=b"", data=draft.data, tolerated=[])
    )
    return [
        item.entry
        for item in advice.proposal.of("review")
        if after.judge_host(*split_endpoint(item.entry.replace("*", "any"))).verdict == "deny"
    ]
