"""Match commands against patterns such as `git push *`."""

import re
from functools import lru_cache

from collectors import shell
from collectors.redact import CUT, HIDDEN
from collectors.shell import Part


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


def _plain(part: Part) -> str:
    """Quotes around a simple word mean nothing to the shell, nor to the client."""
    return " ".join(re.sub(r"""^(['"])([\w./:=-]+)\1$""", r"\2", word) for word in part.words)


def spellings_of(part: Part, refusing: bool) -> set[str]:
    """A rule that refuses also sees through a directory and through xargs."""
    inner = part.unwrapped
    found = {_plain(part), _plain(inner)}
    if refusing:
        found.add(_plain(Part((inner.program, *inner.words[1:]))))
        if inner.program == "xargs" and inner.words[1:]:
            found |= spellings_of(Part(("env", *inner.words[1:])), True)
    return found


def excludes(pattern: str, part: Part) -> bool:
    return any(command_matches(pattern, text) for text in spellings_of(part, False))


def is_unsettled(pattern: str, stored: str | None) -> bool:
    """Whether a stored command has lost what would tell if a pattern matches a part of it."""
    if stored is None or CUT in stored:
        return True
    for part in shell.parse(stored).parts:
        spellings = spellings_of(part, True)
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
