"""What each of these rules is given: the policy of the files that Codex can read."""

from observer.agents.codex.policy import Policy
from observer.agents.lint import Rules

RULES = Rules[Policy]()
rule = RULES.rule
