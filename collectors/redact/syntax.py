"""Find how much of a command the grammar reads as the shell would."""

from itertools import islice
from typing import TYPE_CHECKING

from collectors import shell
from collectors.caching import pattern
from collectors.redact.text import CUT, hide_tokens

if TYPE_CHECKING:
    from tree_sitter import Node

# What Linux lets one argument hold, and a command is one argument of the shell.
MAX_EXAMINED = 1 << 17
# The grammar takes quadratic time over a long pipeline.
MAX_PIPES = 1000
ENCODED_CUT = CUT.encode()
# How many places to try a cut at, of each kind.
ATTEMPTS = 6


def understood(source: bytes) -> tuple[bytes, "Node"]:
    """The command and its tree, or else a start of it that parses, ending in the mark of a cut."""
    if b"\n\\" in source:
        # The grammar joins a line that begins with a backslash to the one before.
        source = pattern(rb"(?<!\\)\n(?=\\)").sub(b"\n ", source)
    end = min(len(source.removesuffix(ENCODED_CUT)), MAX_EXAMINED)
    if source.count(b"|", 0, end) > MAX_PIPES:
        end = len(b"|".join(source.split(b"|", MAX_PIPES)[:-1]))
    root = shell.tree(source[:end])
    fault = _first_fault(source, root)
    if fault is None and end == len(source):
        return source, root
    return cut(source, root, end if fault is None else fault)


def cut(source: bytes, root: "Node", limit: int) -> tuple[bytes, "Node"]:
    """Cut after a word if that parses, else before a whole statement."""
    for end in _word_starts(source, limit) + _statement_starts(root, limit):
        space = b" " if source[end - 1 : end].strip() else b""
        start = source[:end] + space + ENCODED_CUT
        shorter = shell.tree(start)
        if _first_fault(start, shorter) is None:
            return start, shorter
    return ENCODED_CUT, shell.tree(ENCODED_CUT)


def _word_starts(source: bytes, limit: int) -> list[int]:
    spaces = pattern(rb"[ \n]+").finditer(source[:limit][::-1])
    return [limit - space.start() for space in islice(spaces, ATTEMPTS)]


def _statement_starts(root: "Node", limit: int) -> list[int]:
    starts, node = set(), root
    while inside := [child for child in node.children if child.start_byte <= limit]:
        starts |= {child.start_byte for child in inside[-2:] if child.is_named}
        node = inside[-1]
        if node.type not in ("list", "pipeline", "command", "redirected_statement", "ERROR"):
            break
    return sorted(starts, reverse=True)[: 3 * ATTEMPTS]


def _first_fault(source: bytes, root: "Node") -> int | None:
    faults = [_first_error(root)] if root.has_error else []
    stack = [root] if source.find(b"<<") >= 0 else []
    while stack:
        node = stack.pop()
        if node.type == "heredoc_redirect" and not _ends_rightly(source, node):
            faults.append(node.start_byte)
        stack += [c for c in node.children if source.find(b"<<", c.start_byte, c.end_byte) >= 0]
    return min(faults) if faults else None


def _first_error(node: "Node") -> int:
    """An error node begins with what did parse, which ends at its first stray token."""
    while True:
        for child in node.children:
            if child.has_error:
                node = child
                break
            if node.is_error and child.type in ("'", '"', "`", "<<", "<<-"):
                return child.start_byte
        else:
            return node.start_byte


def _ends_rightly(source: bytes, heredoc: "Node") -> bool:
    """The grammar ends a here-document at any line that begins like its delimiter."""
    parts = {child.type: child for child in heredoc.children}
    if "heredoc_start" not in parts or "heredoc_end" not in parts:
        return False
    delimiter = (parts["heredoc_start"].text or b"").decode(errors="replace")
    if not pattern(r"""[\w '"\\.!-]{1,40}""").fullmatch(delimiter):
        return False
    end = parts["heredoc_end"]
    before = source[source.rfind(b"\n", 0, end.start_byte) + 1 : end.start_byte]
    if "<<-" in parts:
        before = before.lstrip(b"\t")
    return (
        not before
        and source[end.end_byte : end.end_byte + 1] in b"\n)"
        and end.text == pattern(r"""['"\\]""").sub("", delimiter).encode()
        and hide_tokens(delimiter) == delimiter
    )
