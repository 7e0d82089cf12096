"""Judge a shell command: by the permission rules, and by whether it would leave the sandbox."""

import re

from collectors import shell
from collectors.shell import Part
from observer.agents.claude import keys
from observer.agents.claude.model import Settings
from observer.agents.settings import (
    Entry,
    Placement,
    Ruling,
)
from observer.grants.patterns import (
    command_matches,
    excludes,
    spellings_of,
)

# The client keeps a command in the sandbox when the shell around it could act on its own.
CONFINING = {
    "command_substitution": "it has a command substitution",
    "process_substitution": "it has a process substitution",
    "subshell": "it has a subshell",
    "heredoc_redirect": "it has a here-document",
    "herestring_redirect": "it has a here-string",
    "for_statement": "it has a loop",
    "c_style_for_statement": "it has a loop",
    "while_statement": "it has a loop",
    "if_statement": "it has a condition",
    "case_statement": "it has a condition",
    "test_command": "it has a condition",
    "function_definition": "it defines a function",
    "compound_statement": "it has a group in braces",
    "declaration_command": "it sets a variable",
    "unset_command": "it sets a variable",
}
NEVER_EXCLUDED = ("sudo", "su", "doas", "cd", "pushd", "eval", "source", ".", "xargs", "watch")
# The option with which each interpreter takes its program from the command line.
INLINE_CODE = re.compile(r"(?:(?:ba|z|da)?sh|python[\d.]*) (?:-\S+ )*-[a-z]*c\b|(?:node|perl) -e\b")
HARMLESS_VARIABLES = ("NODE_ENV", "LANG", "LC_ALL", "TZ", "TERM", "NO_COLOR", "RUST_BACKTRACE")


def judge_part(policy: Settings, part: Part) -> Ruling:
    """Deny, then ask, then allow."""
    for effect in ("deny", "ask", "allow"):
        spellings = spellings_of(part, effect != "allow")
        for rule, entry in policy.rules(effect, "Bash"):
            if any(command_matches(rule.argument or "*", text) for text in spellings):
                return Ruling(effect, f"it matches {entry.value}", entry)
    return Ruling("ask", "no rule matches, so the permission mode decides")


def exclusions(policy: Settings) -> list[Entry]:
    managed_only = policy.flag("sandbox.allowManagedExcludedCommandsOnly")
    entries = policy.entries(keys.EXCLUDED)
    return [entry for entry in entries if entry.file.scope == "managed" or not managed_only]


def matches_everything(entry: Entry) -> bool:
    return all(command_matches(entry.value, text) for text in ("ls -l", "make all"))


def place(policy: Settings, command: str) -> Placement:
    script, entries = shell.parse(command), exclusions(policy)
    matched = [next((e for e in entries if excludes(e.value, p)), None) for p in script.parts]
    found = tuple(entry for entry in matched if entry)
    if not found:
        return _unmatched(entries, script)
    if None in matched:
        unmatched = script.parts[matched.index(None)]
        return Placement(False, f"its part `{unmatched.text}` matches no exclusion", found)
    if why := confining(script):
        return Placement(False, f"it matches an exclusion, but {why}", found)
    return Placement(True, "it is excluded", found)


def _unmatched(entries: list[Entry], script: shell.Script) -> Placement:
    for entry in entries:
        if "*" not in entry.value and any(excludes(f"{entry.value} *", p) for p in script.parts):
            why = (
                f'"{entry.value}" excludes only the bare command; "{entry.value} *" takes arguments'
            )
            return Placement(False, why, (entry,))
    return Placement(False, "no excludedCommands entry matches it")


def confining(script: shell.Script) -> str | None:
    if not script.understood:
        return "its syntax is not clear"
    for construct, why in CONFINING.items():
        if construct in script.constructs:
            return why
    if script.redirects:
        return "it redirects to or from a file"
    if any(name not in HARMLESS_VARIABLES for name in script.variables):
        return "it sets a variable"
    for part in script.parts:
        program, *arguments = part.unwrapped.words
        if program in NEVER_EXCLUDED:
            return f"`{program}` is never excluded"
        if part.words[0] in ("exec", "command"):
            return f"`{part.words[0]}` is never excluded"
        if INLINE_CODE.match(" ".join((part.program, *arguments))):
            return "it gives an interpreter code to run"
        if program == "git" and _git_reaches_out(arguments):
            return "git is told to work elsewhere, or with other settings"
    return None


def _git_reaches_out(arguments: list[str]) -> bool:
    if arguments[:1] in (["-C"], ["-c"]):
        return True
    creates = arguments[:1] in (["init"], ["clone"])
    return creates and arguments[-1].strip("'\"").startswith(("/", "~", ".."))


def can_never_match(entry: Entry) -> str | None:
    script = shell.parse(entry.value)
    if len(script.parts) > 1:
        return "each part of a command is matched on its own"
    return confining(script) if script.understood else None
