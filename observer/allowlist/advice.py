"""A proposal, with the settings that it comes to and what else the evidence suggests."""

import os
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from observer import locations
from observer.agents.claude import commands, files, stages
from observer.agents.claude.files import SettingsFile
from observer.agents.claude.model import Policies, Policy
from observer.allowlist import disuse
from observer.allowlist.proposal import Proposal, wildcards
from observer.allowlist.proposal import propose as sort_hosts
from observer.allowlist.usage import measure
from observer.changes.editing import Draft
from observer.ingest.snapshot import Snapshot


class Advice(Struct):
    proposal: Proposal
    user: SettingsFile
    idle_exclusions: list[str]

    @property
    def policy(self) -> Policy:
        return self.proposal.usage.policies[None]

    @property
    def draft(self) -> Draft:
        return stages.stage_two(self.user, self.proposal.entries)

    @property
    def settings(self) -> dict[str, Any]:
        """The user's sandbox block as stage 2 would have it."""
        return {} if self.proposal.usage.unobservable else {"sandbox": self.draft.data["sandbox"]}

    @property
    def suggestions(self) -> list[str]:
        found = [
            f"{name} would cover several of these hosts."
            for name in wildcards(self.proposal.entries)
        ]
        found += [f'The exclusion "{entry}" was never used.' for entry in self.idle_exclusions]
        if not self.policy.flag("sandbox.failIfUnavailable"):
            found.append(
                "Set sandbox.failIfUnavailable: without it, a sandbox that cannot start is skipped."
            )
        return found


def advise(snapshot: Snapshot, policies: Policies, accepted: Sequence[str] = ()) -> Advice:
    usage = measure(snapshot, policies)
    user = next((f for f in usage.policies[None].files if f.scope == "user"), None)
    user = user or SettingsFile("user", files.user_path(), locations.claude_dir())
    if user.faults or user.unreadable:
        # The client ignores it, so none of it is in force, and none is carried over.
        user = SettingsFile("user", user.path, user.base)
    idle = disuse.idle_exclusions(commands.exclusions(usage.policies[None]), snapshot, usage)
    proposal = sort_hosts(usage, accepted, os.getcwd())
    return Advice(proposal, user, [entry.value for entry in idle])
