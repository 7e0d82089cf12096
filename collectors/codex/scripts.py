"""Which commands a call asks for: in its arguments, or in the JavaScript of code mode."""

import json
import re
import shlex
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from collectors.caching import pattern
from collectors.codex import rows

# The last two are the tools of older clients.
COMMAND_TOOLS = ("exec_command", "shell", "shell_command")
ESCALATED = "require_escalated"
# With `load`, the arguments can come from an earlier script.
SIGNS_OF_ESCALATION = (ESCALATED, "sandbox_permissions", "load(")
# One that is left open runs on, or each quote in it would start a search of its own.
STRING = r""""(?:[^"\\\n]++|\\.)*+"?+|'(?:[^'\\\n]++|\\.)*+'?+|`(?:[^`\\]++|\\.)*+`?+"""
REGEX = r"/(?:(?<=[(,=]/)|(?<=[(,=] /))(?:[^/\\\n]|\\.){1,200}+/"
COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
TOOL = r"exec_command|write_stdin"
REPEATING = r"\b(?:for|while|function)\b|=>"
SITE = (
    rf"""(?s)(?:\b({TOOL})\b|\[["']({TOOL})["']\])(\s*\(\s*\{{)?"""
    rf"|({REPEATING})|{STRING}|{COMMENT}|{REGEX}"
)
FIELD = rf"""(?s)\s*["']?(\w+)["']?\s*:\s*({STRING}|\d+)\s*(?=[,}}])"""
TOKEN = rf"(?s){STRING}|{COMMENT}|[,(){{}}\[\]]"
ESCAPE = r"(?s)\\(?:u\{([\da-fA-F]{1,5})\}|u([\da-fA-F]{4})|x([\da-fA-F]{2})|(.))"
ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
# Codex applies such a patch itself, and starts no shell.
PATCH = r"\s*(?:cd\s+\S+\s*&&\s*)?apply_?patch\s*<<"


class Ask(Struct, frozen=True, gc=False):
    """One place that asks for a command. None stands for what the script only computes."""

    text: str | None
    directory: str | None = None
    escalated: bool | None = False


class Script(Struct, gc=False):
    """`polls` has the process of each `write_stdin`. `in_order` is whether one runs at a time,
    and `may_loop` whether one ask can run many commands. With `may_hide`, it computes commands
    and shows no sign of printing their output, so nothing says how many failed.
    """

    asks: list[Ask] = []
    polls: list[str | None] = []
    in_order: bool = True
    may_loop: bool = False
    may_hide: bool = False

    def add(self, tool: str, given: dict[str, Any], escalated: bool | None = False) -> None:
        """`escalated` holds unless the arguments say."""
        if tool == "write_stdin":
            self.polls.append(str(given.get("session_id")))
            return
        text, directory = given.get("cmd", given.get("command")), given.get("workdir")
        if isinstance(text, list):
            text = command_of(list(map(str, text)))
        if permissions := given.get("sandbox_permissions"):
            escalated = permissions == ESCALATED
        text = text if isinstance(text, str) else None
        if not (text and "patch" in text and pattern(PATCH).match(text)):
            self.asks.append(
                Ask(text, directory if isinstance(directory, str) else None, escalated)
            )


_arguments = msgspec.json.Decoder(dict[str, Any])


def command_of(argv: list[str]) -> str:
    """What was typed, without the shell that Codex puts around it."""
    return argv[2] if len(argv) == 3 and argv[1] in ("-lc", "-c") else shlex.join(argv)


def of_arguments(tool: str, arguments: str) -> Script:
    script = Script()
    script.add(tool, rows.field(_arguments, arguments) or {})
    return script


def of_source(source: str) -> Script:
    script = Script(in_order="Promise" not in source)
    may_escalate = None if any(sign in source for sign in SIGNS_OF_ESCALATION) else False
    position = 0
    while site := pattern(SITE).search(source, position):
        position, tool = site.end(), site[1] or site[2]
        if site[4]:
            script.may_loop = True
        elif tool and site[3]:
            given, is_whole, position = _literal_fields(source, position)
            script.add(tool, given, False if is_whole else may_escalate)
        elif tool or (site[0][0] == "`" and "tools.exec_command(" in site[0].partition("${")[2]):
            script.add(tool or "exec_command", {}, may_escalate)
            # The tool may have been given another name.
            script.may_loop = True
    if script.may_loop and any(ask.text is None for ask in script.asks):
        script.may_hide = not pattern(r"\boutput\b|\btext\(await\b").search(source)
    return script


def _literal_fields(source: str, start: int) -> tuple[dict[str, str], bool, int]:
    """The fields of an object that are plain literals, whether they settle its permissions, and
    where it ends."""
    given, is_whole, end = {}, True, start
    for begin, end in _properties(source, start):
        found = pattern(FIELD).match(source, begin)
        if found and not (found[2][0] == "`" and pattern(r"(?<!\\)\$\{").search(found[2])):
            given[found[1]] = _value(found[2])
        elif pattern(r"\.\.\.|sandbox_permissions").search(source, begin, end):
            is_whole = False
    return given, is_whole, end


def _properties(source: str, start: int) -> Iterator[tuple[int, int]]:
    depth = 0
    for token in pattern(TOKEN).finditer(source, start):
        mark = source[token.start()]
        if mark in "({[":
            depth += 1
        elif mark in ")}]" and depth:
            depth -= 1
        elif mark in ",)}]" and not depth:
            yield start, token.end()
            if mark != ",":
                return
            start = token.end()
        elif mark == "/" and not source[start : token.start()].strip():
            start = token.end()
    yield start, len(source)


def _value(literal: str) -> str:
    if literal.isdigit():
        return literal
    if "\\" not in literal:
        return literal[1:-1]
    try:
        text = str(json.loads(literal))
    except ValueError:
        text = pattern(ESCAPE).sub(_unescaped, literal[1:-1])
    # JavaScript writes a character past the basic plane as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _unescaped(escape: re.Match[str]) -> str:
    digits = escape[1] or escape[2] or escape[3]
    return chr(int(digits, 16)) if digits else ESCAPES.get(escape[4], escape[4])
