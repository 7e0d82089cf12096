"""Claude Code's lint rules, put together."""

from collections.abc import Iterator
from importlib import import_module

from observer.agents.claude import commands, keys
from observer.agents.claude.lint import rehearsal
from observer.agents.claude.lint.context import RULES, Context
from observer.agents.claude.lint.vetting import vetted
from observer.agents.claude.model import Settings, credential_name
from observer.agents.claude.standing import HELPERS, helper_path
from observer.agents.lint import Linter, Problem, Rule, Subject
from observer.agents.settings import Entry

# Importing one of these modules registers its rules.
TOPICS = ("credentials", "escapes", "files", "hooks", "keys", "network", "paths", "permissions")
LIMITS = (
    "The sandbox holds Bash commands only: WebFetch, MCP servers and hooks are outside it.",
    "MDM and server policy, and --settings, cannot be seen from files.",
)


def _problems(subject: Subject) -> Iterator[tuple[Rule, Problem]]:
    context = Context(subject)
    return ((rule, vetted(problem, context)) for rule, problem in RULES.problems(context))


def _lists(subject: Subject) -> dict[str, list[Entry]]:
    policy = Settings(subject.files, subject.project, subject.platform)
    return {
        "allowedDomains": policy.allowed_hosts,
        "deniedDomains": policy.denied_hosts,
        "excludedCommands": commands.exclusions(policy),
        **{key.rpartition(".")[2]: policy.entries(key) for key in keys.PATH_LISTS},
        "credentials": [entry.with_value(credential_name(entry)) for entry in policy.credentials],
    }


def _helpers(subject: Subject) -> dict[str, str | None]:
    policy = Settings(subject.files, subject.project, subject.platform)
    return {name: helper_path(policy, name) for name in HELPERS if subject.platform == "linux"}


def _network(subject: Subject) -> str:
    if Settings(subject.files, subject.project, subject.platform).strict:
        return "stage 2: strict allowlist"
    return "stage 1: unlisted hosts are up to the permission mode"


def _label(name: str, key: str) -> str:
    return f"{name} (by permission rules)" if key.startswith("permissions") else name


for topic in TOPICS:
    import_module(f"{__package__}.{topic}")
LINTER = Linter(
    RULES,
    _problems,
    rehearsal.hooks,
    rehearsal.rehearse,
    _lists,
    _helpers,
    LIMITS,
    _network,
    _label,
)
