"""Where stage 2 goes, and whether it may."""

from pathlib import Path

from msgspec import Struct

from collectors.endpoints import split_endpoint
from observer.agents.claude import files, keys, safeguards, stages
from observer.agents.claude.files import SettingsFile
from observer.agents.claude.model import Policy
from observer.allowlist.advice import Advice
from observer.changes.editing import Draft, require_valid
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
    user = require_valid(files.load(advice.user.path, "user"))
    if user.raw != advice.user.raw:
        raise Refusal(f"{user.path} changed meanwhile. Nothing was written.", FAILED)
    output = (output or user.path).absolute()
    to_user = output.resolve() == user.path.resolve()
    draft = advice.draft if to_user else _elsewhere(advice, output)
    refusals = list(safeguards.leaks(Policy([*advice.policy.files, draft.file]), draft))
    if to_user:
        refusals += safeguards.overrides(advice.policy)
    if refusals:
        raise Refusal(f"nothing was written: {'; '.join(dict.fromkeys(refusals))}", FAILED)
    if to_user and advice.proposal.obstacles and not force:
        raise Refusal("the proposal is not ready; --force applies it all the same", FAILED)
    inert = not to_user and not draft.file.exists and files.scope_of(output) == "user"
    return Rollout(draft, inert, _blocked(advice, draft))


def _elsewhere(advice: Advice, output: Path) -> Draft:
    """A new file gets the user's whole sandbox block, and one that exists only the two lists."""
    file = require_valid(files.load(output, "flag"))
    sandbox = advice.settings["sandbox"]
    if not file.exists:
        draft = Draft(file)
        draft.merge("sandbox", sandbox)
        return draft
    draft = stages.stage_two(file, sandbox["network"].get("allowedDomains", ()))
    for entry in sandbox["network"].get("deniedDomains", ()):
        draft.add(keys.DENIED, entry)
    return draft


def _blocked(advice: Advice, draft: Draft) -> list[str]:
    after = advice.policy.replacing(
        SettingsFile("user", advice.user.path, advice.user.base, b"", draft.data)
    )
    return [
        item.entry
        for item in advice.proposal.of("review")
        if after.judge_host(*split_endpoint(item.entry.replace("*", "any"))).verdict == "deny"
    ]
