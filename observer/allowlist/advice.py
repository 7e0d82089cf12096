"""A proposal, with the settings that it comes to and what else the evidence suggests."""

import os
from typing import Any

from msgspec import Struct, structs

from observer.agents import registry
from observer.agents.drafts import Draft
from observer.agents.interface import Agent, Policies, Policy
from observer.agents.settings import SettingsFile
from observer.allowlist import disuse, rejections
from observer.allowlist.proposal import Proposal, wildcards
from observer.allowlist.proposal import propose as sort_hosts
from observer.allowlist.rejections import Choices
from observer.allowlist.team import Evidence, measure
from observer.ingest.snapshot import Snapshot


class Advice(Struct):
    """One that is `managed` is for a team's managed settings, and has nothing of the `user`'s."""

    proposal: Proposal
    user: SettingsFile
    idle_exclusions: list[str]
    choices: Choices
    managed: bool = False

    @property
    def agent(self) -> Agent:
        return self.proposal.usage.policies.agent

    @property
    def policy(self) -> Policy:
        return self.proposal.usage.policies[None]

    @property
    def draft(self) -> Draft:
        if self.managed:
            new = structs.replace(self.user.emptied(), scope="managed")
            return self.agent.outputs.managed(new, self.proposal.entries)
        return self.agent.stages.stage_two(self.user, self.proposal.entries)

    @property
    def settings(self) -> dict[str, Any]:
        """The user's sandbox block as stage 2 would have it, or else a whole managed file."""
        if self.proposal.usage.unobservable:
            return {}
        return self.draft.data if self.managed else self.agent.stages.sandbox_of(self.draft)

    @property
    def wildcards(self) -> list[str]:
        return [name for name in wildcards(self.proposal.entries) if not self.choices.against(name)]

    @property
    def suggestions(self) -> list[str]:
        wildcards = [f"{name} would cover several of these hosts." for name in self.wildcards]
        if self.managed:
            return wildcards + self.agent.stages.suggestions([])
        found = [
            f'You rejected {name}, which "{entry.value}" in {entry.file.name} allows: remove that.'
            for entry in self.policy.allowed_hosts
            if (name := self.choices.against(entry.value))
        ]
        found += wildcards
        found += [f'The exclusion "{entry}" was never used.' for entry in self.idle_exclusions]
        return found + self.agent.stages.suggestions(self.policy.files)


def advise(
    evidence: Evidence, policies: Policies, choices: Choices | None = None, managed: bool = False
) -> Advice:
    """With no `choices`, the stored rejections hold, unless the policy is not this profile's."""
    if choices is None:
        choices = Choices() if policies.fixed else rejections.choose(policies.agent)
    others = (name for name in evidence.agents if name != policies.agent.name)
    beside = [measure(evidence, Policies(registry.get(name))) for name in others]
    usage = measure(evidence, policies)
    files = policies.agent.files
    user = next((f for f in policies[None].files if f.scope == "user"), None)
    user = user or files.load(files.user_path(), "user").emptied()
    if user.faults or user.unreadable:
        # The client ignores it, so none of it is in force, and none is carried over.
        user = user.emptied()
    idle, here = [], None
    if isinstance(evidence, Snapshot) and not managed:
        own = evidence.of(policies.agent.name)
        idle, here = disuse.idle_exclusions(policies[None].exclusions, own, usage), os.getcwd()
    proposal = sort_hosts(usage, choices, here, beside)
    return Advice(proposal, user, [entry.value for entry in idle], choices, managed)
