"""Where stage 2 goes, and whether it may."""

import os
from pathlib import Path

from msgspec import Struct, structs

from collectors.endpoints import split_endpoint
from observer.agents import registry
from observer.agents.drafts import Draft, require_valid
from observer.agents.interface import Policy
from observer.agents.lint import Subject
from observer.agents.settings import Scope, this_platform
from observer.allowlist.advice import Advice
from observer.allowlist.rejections import UNREADABLE
from observer.errors import FAILED, Refusal


class Rollout(Struct):
    """An `inert` draft makes a new file that the client does not read by itself.

    `blocked` are the review hosts that it would refuse, and `cautions` what the client would
    ignore or `doctor` would flag.
    """

    draft: Draft
    inert: bool
    blocked: list[str]
    cautions: list[str]


def plan(advice: Advice, output: Path | None, scope: Scope | None, force: bool) -> Rollout:
    """With no `output`, it goes into user settings. With no `scope`, its path tells that."""
    files, stages = advice.agent.files, advice.agent.stages
    if not advice.choices.complete:
        raise Refusal(f"nothing was written: {UNREADABLE}", FAILED)
    if advice.managed and output:
        return _managed(advice, Path(os.path.abspath(output)))
    user = require_valid(files.load(advice.user.path, "user"))
    if user.raw != advice.user.raw:
        raise Refusal(f"{user.path} changed meanwhile. Nothing was written.", FAILED)
    output = Path(os.path.abspath(output or user.path))
    to_user = output.resolve() == user.path.resolve()
    draft = advice.draft if to_user else _copy(advice, output, scope)
    if refusals := list(stages.refusals(advice.policy.files, draft, to_user)):
        raise Refusal(f"nothing was written: {'; '.join(dict.fromkeys(refusals))}", FAILED)
    if to_user and advice.proposal.obstacles and not force:
        raise Refusal("the proposal is not ready; --force applies it all the same", FAILED)
    inert = not to_user and not draft.file.exists and files.scope_of(output) == "user"
    cautions = [] if to_user else _cautions(advice, draft)
    return Rollout(draft, inert, _blocked(advice, draft), cautions)


def _managed(advice: Advice, output: Path) -> Rollout:
    agent = advice.agent
    is_users = output.resolve() == advice.user.path.resolve()
    if is_users or agent.files.scope_of(output) in ("project", "local"):
        raise Refusal(f"nothing was written: {output} is no place for managed settings", FAILED)
    file = require_valid(agent.files.load(output, "managed"))
    draft = agent.outputs.managed(file, advice.proposal.entries)
    if refusals := list(agent.stages.refusals([], draft, False)):
        raise Refusal(f"nothing was written: {'; '.join(refusals)}", FAILED)
    inert = not file.exists and agent.files.scope_of(output) == "user"
    after = agent.policy_of(structs.replace(file, raw=b"", data=draft.data))
    return Rollout(draft, inert, _refused(advice, after), _cautions(advice, draft))


def _copy(advice: Advice, output: Path, scope: Scope | None) -> Draft:
    files = advice.agent.files
    scope = scope or files.scope_of(output)
    file = require_valid(files.load(output, "flag" if scope == "user" else scope))
    return advice.agent.outputs.draft(
        file, advice.draft, lambda entry: not advice.choices.against(entry)
    )


def _cautions(advice: Advice, draft: Draft) -> list[str]:
    found = list(advice.agent.outputs.cautions(draft.file, advice.policy.files))
    written = structs.replace(draft.file, raw=b"{}", data=draft.data)
    subject = Subject([written], Path.cwd(), this_platform())
    for rule, problem in registry.linter(advice.agent.name).problems(subject):
        applies = rule.platform in (None, subject.platform)
        if applies and (problem.severity or rule.severity) != "info":
            found.append(f"`observer doctor` flags it ({rule.id}): {problem.message}")
    return list(dict.fromkeys(found))


def _blocked(advice: Advice, draft: Draft) -> list[str]:
    after = advice.policy.replacing(
        structs.replace(advice.user, raw=b"", data=draft.data, tolerated=[])
    )
    return _refused(advice, after)


def _refused(advice: Advice, after: Policy) -> list[str]:
    return [
        item.entry
        for item in advice.proposal.of("review")
        if after.judge_host(*split_endpoint(item.entry.replace("*", "any"))).verdict == "deny"
    ]
