"""What each of these rules is given: the policy of the files that Codex can read."""

from collectors.redact import redact_command
from observer.agents.codex.policy import Policy
from observer.agents.lint import Rules
from observer.agents.settings import Entry

RULES = Rules[Policy]()
rule = RULES.rule


def allow_rules(policy: Policy) -> list[Entry]:
    """Codex saves a whole approved command as a rule, with any secret that it had."""
    commands = ((entry, entry.value.removesuffix(" *")) for entry in policy.exclusions)
    return [entry.with_value(f"{redact_command(command)} *") for entry, command in commands]
