"""Reasons not to write stage 2, which no option overrides."""

from collections.abc import Iterator

from observer.agents.claude import keys
from observer.agents.claude.model import Settings, credential_name
from observer.agents.drafts import Draft


def leaks(policy: Settings, draft: Draft) -> Iterator[str]:
    if not any(change.action == "add" and change.key == keys.ALLOWED for change in draft.changes):
        return
    for mask in policy.masks:
        if not mask.value.get("injectHosts"):
            yield (
                f"the mask of {credential_name(mask)} in {mask.file.name} has no injectHosts, so"
                " the real secret would be sent to every host that is added"
            )


def overrides(policy: Settings) -> Iterator[str]:
    for file in policy.files:
        if file.scope == "managed" and (file.unreadable or file.dropped):
            yield f"{file.name} cannot be read, so it may override the result"
    if policy.managed_only:
        yield "managed settings have allowManagedDomainsOnly, so they would ignore this allowlist"
    enabled = policy.switch
    if enabled and enabled.file.scope == "managed" and not enabled.value:
        yield "managed settings switch the sandbox off, so they would ignore the result"
