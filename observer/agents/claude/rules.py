"""Read permission rules such as `Bash(git push *)`."""

import re
from functools import lru_cache
from typing import Any

from msgspec import Struct

RULE = re.compile(r"(?s)([A-Za-z_*][\w*.-]*)(?:\((.*)\))?")


class Rule(Struct, frozen=True):
    tool: str
    argument: str | None

    @property
    def domain(self) -> str | None:
        named = self.argument and self.argument.startswith("domain:")
        return self.argument[len("domain:") :] if self.argument and named else None


def parse_rule(text: Any) -> Rule | None:
    match = RULE.fullmatch(text) if isinstance(text, str) else None
    return Rule(match[1], match[2] or None) if match else None


@lru_cache(maxsize=4096)
def _pieces(pattern: str) -> list[list[str]]:
    """The literal pieces between wildcards, for each way in which the pattern can match."""
    if pattern.endswith(":*"):
        return [[pattern[:-2]], [f"{pattern[:-2]} ", ""]]
    pieces = [piece.replace("\\*", "*") for piece in re.split(r"(?<!\\)\*", pattern)]
    return [pieces, [pieces[0][:-1]]] if len(pieces) == 2 and pattern.endswith(" *") else [pieces]


def command_matches(pattern: str, command: str) -> bool:
    """`git` is only the bare word; `git *` and `git:*` are that and any arguments."""
    return any(_fits(pieces, command) for pieces in _pieces(pattern))


def could_match(pattern: str, command: str) -> bool:
    """Whether it matches for some of what redaction may have dropped from the command."""
    known = re.split(r"[\s'\"]*\*\*\*[\s'\"]*", command)
    if len(known) == 1:
        return command_matches(pattern, command)
    return any(_overlap(pieces, known) for pieces in _pieces(pattern))


def _overlap(pieces: list[str], known: list[str]) -> bool:
    if len(pieces) == 1:
        return _fits(known, pieces[0])
    # With a wildcard on each side, only the starts and the ends can disagree.
    starts = pieces[0].startswith(known[0]) or known[0].startswith(pieces[0])
    return starts and (pieces[-1].endswith(known[-1]) or known[-1].endswith(pieces[-1]))


def first_word(pattern: str) -> str:
    """A word that every command which the pattern matches has in it."""
    return next(iter(pattern.replace(":*", " ").replace("*", " ").split()), "")


def _fits(pieces: list[str], text: str) -> bool:
    if len(pieces) == 1:
        return text == pieces[0]
    if not text.startswith(pieces[0]):
        return False
    at = len(pieces[0])
    for piece in pieces[1:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text[at:].endswith(pieces[-1])
