"""Judge a shell command: by the permission rules, and by whether it would leave the sandbox."""

import re

from msgspec import Struct

from collectors import shell
from collectors.redact import CUT, HIDDEN
from collectors.shell import Part
from observer.agents.claude import keys
from observer.agents.claude.model import Entry, Policy, Ruling
from observer.agents.claude.rules import command_matches, could_match, first_word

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


class Placement(Struct, frozen=True):
    leaves: bool
    why: str
    entries: tuple[Entry, ...] = ()


def _plain(part: Part) -> str:
    """Quotes around a simple word mean nothing to the shell, nor to the client."""
    return " ".join(re.sub(r"""^(['"])([\w./:=-]+)\1$""", r"\2", word) for word in part.words)


def _spellings(part: Part, refusing: bool) -> set[str]:
    """A rule that refuses also sees through a directory and through xargs."""
    inner = part.unwrapped
    found = {_plain(part), _plain(inner)}
    if refusing:
        found.add(_plain(Part((inner.program, *inner.words[1:]))))
        if inner.program == "xargs" and inner.words[1:]:
            found |= _spellings(Part(("env", *inner.words[1:])), True)
    return found


def judge_part(policy: Policy, part: Part) -> Ruling:
    """Deny, then ask, then allow."""
    for effect in ("deny", "ask", "allow"):
        spellings = _spellings(part, effect != "allow")
        for rule, entry in policy.rules(effect, "Bash"):
            if any(command_matches(rule.argument or "*", text) for text in spellings):
                return Ruling(effect, f"it matches {entry.value}", entry)
    return Ruling("ask", "no rule matches, so the permission mode decides")


def exclusions(policy: Policy) -> list[Entry]:
    managed_only = policy.flag("sandbox.allowManagedExcludedCommandsOnly")
    entries = policy.entries(keys.EXCLUDED)
    return [entry for entry in entries if entry.file.scope == "managed" or not managed_only]


def matches_everything(entry: Entry) -> bool:
    return all(command_matches(entry.value, text) for text in ("ls -l", "make all"))


def excludes(pattern: str, part: Part) -> bool:
    return any(command_matches(pattern, text) for text in _spellings(part, False))


def is_unsettled(pattern: str, stored: str | None) -> bool:
    """Whether a stored command has lost what would tell if a pattern matches a part of it."""
    if stored is None or CUT in stored:
        return True
    for part in shell.parse(stored).parts:
        spellings = _spellings(part, True)
        if any(could_match(pattern, text) for text in spellings) and not any(
            command_matches(pattern, text) for text in spellings
        ):
            return True
    return False


def words_of(patterns: list[str]) -> set[str]:
    """A stored command that any of the patterns may match has one of these in it."""
    words = set()
    for pattern in patterns:
        words |= {first_word(pattern), CUT}
        if pattern.startswith("*"):
            words.add(HIDDEN)
    return words


def place(policy: Policy, command: str) -> Placement:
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
