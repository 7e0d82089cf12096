"""Tell a name that advice may repeat from one that could carry a message to the model."""

import re

from collectors.denial import Denial

PIECE = re.compile(r"[A-Za-z0-9_.@+:\[\]-]{0,64}")
WORD = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
# In one piece of a path, and in a whole path or host.
WORDS_IN_PIECE = 6
WORDS_IN_ALL = 14
LONGEST = 160
PROGRAM = re.compile(r"[A-Za-z][A-Za-z0-9_.+-]{0,19}")


def is_plain(name: str) -> bool:
    if len(name) > LONGEST or name.startswith("-") or len(WORD.findall(name)) > WORDS_IN_ALL:
        return False
    return all(map(_is_plain_piece, name.split("/")))


def _is_plain_piece(piece: str) -> bool:
    return bool(PIECE.fullmatch(piece)) and len(WORD.findall(piece)) <= WORDS_IN_PIECE


def plain_target(denial: Denial) -> str | None:
    """The target, or else the nearest directory above it that is plain."""
    target = denial.target or ""
    if is_plain(target):
        return target or None
    path = target[:LONGEST] if target.startswith("/") else ""
    while path := path.rpartition("/")[0]:
        if is_plain(path):
            return path
    return None


def plain_program(name: str | None) -> str | None:
    return name if name and PROGRAM.fullmatch(name) else None
