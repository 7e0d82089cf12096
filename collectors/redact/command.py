"""Redact a whole command or a permission rule, and fit it into the store."""

from functools import lru_cache

from collectors import caching, shell
from collectors.caching import pattern
from collectors.redact import syntax, tree
from collectors.redact.programs import Role
from collectors.redact.shapes import MASKS, keep
from collectors.redact.text import CUT, redact_text

MAX_COMMAND = 400
# The room for each simple command's arguments. Every step is tried before a command is dropped.
ROOMS = (MAX_COMMAND, 120, 40, 12, 1, 0)
RULE = r"(?s)([A-Z][A-Za-z]{1,30})\((?!\))(.*)\)"
SHELL_TOOLS = ("Bash", "Monitor", "PowerShell")


def redact_command(command: str) -> str:
    """Keep what is known to be harmless, and mark what went.

    The result parses as shell, with the same simple commands in the same order up to any CUT.
    A permission rule, which is no shell command, is redacted as a rule.
    """
    if command.endswith(")") and pattern(RULE).fullmatch(command):
        return redact_rule(command)
    return _redact(command)


def redact_rule(rule: str) -> str:
    """`Bash(curl -u me:x *)` holds a command. Other tools' rules hold a path or a host."""
    found = pattern(RULE).fullmatch(rule)
    if not found:
        return keep(rule, Role.NAME)
    tool, argument = found.groups()
    return f"{tool}({_redact(argument) if tool in SHELL_TOOLS else redact_text(argument)})"


@caching.by_text(4096, short=2000)
def _redact(command: str) -> str:
    if not command.isascii():
        command = pattern(f"[{MASKS}]").sub(tree.UNREADABLE, command)
    source, root = syntax.understood(command.encode(errors="replace"))
    for room in ROOMS:
        text = tree.write(source, root, room)
        if len(text) <= MAX_COMMAND:
            break
    else:
        start = text[: MAX_COMMAND - len(f" {CUT}")].encode()
        return syntax.cut(start, shell.tree(text.encode()), len(start))[0].decode()
    return text if text == command else _parsing_start(text)


@lru_cache(maxsize=1024)
def _parsing_start(text: str) -> str:
    """A mark is not valid everywhere that a word is, as in arithmetic."""
    return syntax.understood(text.encode())[0].decode()
