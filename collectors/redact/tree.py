"""Write a command out again from its parse tree, with only what is known to be harmless."""

from collections.abc import Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from collectors.caching import pattern
from collectors.redact import syntax
from collectors.redact.arguments import Arguments
from collectors.redact.programs import Role, usage_of
from collectors.redact.quoting import requote, substitutes, unquote
from collectors.redact.shapes import is_plain, keep
from collectors.redact.text import CUT, HIDDEN

if TYPE_CHECKING:
    from tree_sitter import Node

SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
EXPANSIONS = frozenset({"simple_expansion", "expansion", "arithmetic_expansion"})
WORDS = (
    frozenset({"word", "number", "string", "raw_string", "ansi_c_string", "translated_string"})
    | {"concatenation", "command_name", "brace_expression", "regex", "extglob_pattern"}
    | {"variable_assignment", "variable_name", "subscript"}
    | SUBSTITUTIONS
    | EXPANSIONS
)
MASKED = SUBSTITUTIONS | EXPANSIONS | {"ansi_c_string"}
COMMANDS = frozenset({"command", "declaration_command", "unset_command"})
# The role of a word that is no argument, by the node that it is in. Otherwise it could be anything.
ROLES = {
    "file_redirect": Role.NAME,
    "function_definition": Role.NAME,
    "herestring_redirect": Role.SECRET,
}
VERBATIM = r"\d{1,3}|-[A-Za-z]{1,2}"
VARIABLE = r"(?:[A-Z_][A-Z\d_]*|[a-z_]+\d?|[\d?$!#@*-])"
PLAIN_EXPANSION = (
    rf"\${VARIABLE}|\$\{{#?{VARIABLE}(?:\[[\d@*]\])?\}}"
    r"|\$\(\((?:[-+*/%<>() $]|\b\d{1,4}\b|\b[A-Za-z_]{1,5}\b){1,40}\)\)"
)
DEFAULTED = rf"(?s)(\$\{{{VARIABLE}(?::?[-=+?]|##?|%%?|//?)).*"
# While a word is judged, a private-use character stands for each expansion in it. A nested script
# sees those of the words around it, so each depth has its own.
FIRST_VARIABLE, FIRST_SUBSTITUTION, MASKS_PER_DEPTH = 0xE000, 0xE800, 64
SUBSTITUTION_MASK = "[\ue800-\uefff]"
UNREADABLE = "\ufffd"
MAX_DEPTH = 8
# Far more than a stored command can hold.
MAX_PIECES = 500
# The bytes of the longest word that is remembered.
SHORT = 200
EXPANDS = rb"[$`(]"
PLAIN_GAPS = {b"": "", b" ": " "}

# It writes a node's own tokens, and yields a visit to each child that needs one.
Visit = Iterator["Visit"]
# A word, or a node that is no word: the first node's type, the start, the end, and the nodes.
Group = tuple[str, int, int, list["Node"]]
Judge = TypeVar("Judge", bound=Role | Arguments)


def write(source: bytes, root: "Node", room: int, depth: int = 0) -> str:
    """`room` is how many characters each simple command may take for its arguments."""
    return _Writer(source, room, depth).write(root)


class _Writer:
    def __init__(self, source: bytes, room: int, depth: int) -> None:
        self._source, self._room, self._depth = source, room, depth
        self._may_expand = pattern(EXPANDS).search(source)
        self._pieces: list[str] = []
        self._position = 0

    def write(self, root: "Node") -> str:
        """A tree can be too deep to recurse into, so each visit yields those that it needs."""
        self._position = root.start_byte
        stack = [self._visit(root, root.type)]
        while stack and len(self._pieces) < MAX_PIECES:
            if visit := next(stack[-1], None):
                stack.append(visit)
            else:
                stack.pop()
        return "".join(self._pieces).strip()

    def _visit(self, node: "Node", kind: str) -> Visit:
        if kind in COMMANDS:
            return self._command(node)
        if kind == "heredoc_redirect":
            return self._heredoc(node)
        return self._children(node.children, kind)

    def _children(self, children: list["Node"], parent: str) -> Visit:
        role = ROLES.get(parent, Role.ANY)
        for kind, start, end, nodes in self._grouped(children, False):
            if kind == "variable_name" and len(nodes) == 1:
                text = keep(self._text(nodes[0]), Role.NAME)
            elif kind in WORDS:
                judge = Role.VARIABLE if kind == "variable_assignment" else role
                text, _ = self._word(start, end, nodes, judge)
                # The grammar hangs the arguments that follow a redirection on it.
                role = Role.OPAQUE if role is Role.NAME else role
            elif nodes[0].child_count:
                yield self._visit(nodes[0], kind)
                continue
            else:
                text = _token(kind, self._text(nodes[0]))
                if kind == "test_operator" and (test := usage_of("test")):
                    role = test.options.get(self._text(nodes[0])) or Role.ANY
            self._emit(self._gap(start) + text, end)

    def _command(self, command: "Node") -> Visit:
        point = first = _start(self._room, self._depth)
        used, last = 0, ""
        for kind, start, end, nodes in self._grouped(command.children, True):
            if len(self._pieces) >= MAX_PIECES:
                return
            if kind not in WORDS and nodes[0].is_named:
                yield self._children(nodes, "")
                last = ""
                continue
            gap = self._gap(start)
            if "\n" in gap:
                # After some pipelines the grammar reads on into the next line's command.
                point, used, last = first, 0, ""
            if kind == "variable_assignment":
                text, _ = self._word(start, end, nodes, Role.VARIABLE)
                if "=" not in text:
                    # It was no name, so the shell takes it for the program.
                    _, point = point.read(text)
            elif used > self._room:
                text, _ = self._word(start, end, nodes, Role.SECRET)
                if text == last == HIDDEN:
                    self._position = end
                    continue
            else:
                text, point = self._word(start, end, nodes, point)
                # The program's own name takes no room.
                used = used + len(text) + 1 if used else 1
            self._emit(gap + text, end)
            last = text

    def _heredoc(self, heredoc: "Node") -> Visit:
        *children, end = heredoc.children
        start = next(n for n, child in enumerate(children) if child.type == "heredoc_start")
        yield self._children(children[:start], "")
        delimiter = self._text(children[start])
        self._emit(self._gap(children[start].start_byte) + delimiter, children[start].end_byte)
        for child in children[start + 1 :]:
            if child.type == "heredoc_body" or "\n" in self._gap(child.start_byte):
                break
            if self._text(child).startswith("\n"):
                break
            yield self._children([child], "")
        body = self._source[self._position : end.start_byte].decode(errors="replace").strip()
        expands = unquote(delimiter) == delimiter and ("$(" in body or "`" in body)
        if body:
            self._pieces.append(f"\n{CUT if expands or body == CUT else HIDDEN}")
        self._emit(f"\n{self._text(end)}", end.end_byte)

    def _grouped(self, nodes: list["Node"], keywords: bool) -> list[Group]:
        """The grammar splits some words, as at a continued line. Each word is one group."""
        groups: list[Group] = []
        word_end = 0
        for node in nodes:
            kind, start, end = node.type, node.start_byte, node.end_byte
            is_word = kind in WORDS or (keywords and not node.is_named)
            if is_word and word_end and self._source[word_end:start] in (b"", b"\\\n"):
                kind, start, _, parts = groups.pop()
                parts.append(node)
            else:
                parts = [node]
            groups.append((kind, start, end, parts))
            word_end = end if is_word else 0
        return groups

    def _word(self, start: int, end: int, nodes: list["Node"], judge: Judge) -> tuple[str, Judge]:
        written, masked = self._source[start:end], None
        if self._may_expand and pattern(EXPANDS).search(written):
            text, masked = self._masked(nodes)
            written = text.encode()
        kept, judge = (_judge_short if len(written) < SHORT else _judge)(written, judge)
        return kept.translate(masked) if masked else kept, judge

    def _masked(self, group: list["Node"]) -> tuple[str, dict[int, str]]:
        """The word with a mask for each expansion, and the redacted text that each stands for."""
        position, end = group[0].start_byte, group[-1].end_byte
        masked: dict[int, str] = {}
        written, stack = "", group[::-1]
        while stack:
            node = stack.pop()
            stop = self._end_of_expansion(node)
            if stop is None:
                stack += reversed(node.children)
                continue
            if len(masked) == MASKS_PER_DEPTH:
                return CUT, {}
            # Inside a string, the grammar counts the space before an expansion as part of it.
            start = node.end_byte - len((node.text or b"").lstrip())
            written += self._source[position:start].decode(errors="replace")
            written += self._mask(node, self._source[start:stop].decode(errors="replace"), masked)
            position = stop
        written += self._source[position:end].decode(errors="replace")
        return (CUT, {}) if substitutes(written) else (written, masked)

    def _end_of_expansion(self, node: "Node") -> int | None:
        if node.type in MASKED:
            return node.end_byte
        # In `$a/$b.txt` the grammar takes the second variable for a lone sign and a word.
        if node.type == "$" and (name := pattern(rb"\w+").match(self._source, node.end_byte)):
            return name.end()
        return None

    def _mask(self, node: "Node", text: str, masked: dict[int, str]) -> str:
        runs = node.type in SUBSTITUTIONS
        # The grammar does not see the command in a pair of escaped backquotes.
        if runs and self._depth < MAX_DEPTH and not (text[0] == "`" and "\\`" in text):
            text = write(self._source, node, self._room, self._depth + 1)
        elif node.type != "ansi_c_string" and pattern(r"\$\((?!\()|`|[<>]\(").search(text):
            text, runs = f"$({CUT})", True
        elif defaulted := pattern(DEFAULTED).fullmatch(text):
            text = f"{defaulted[1]}{HIDDEN}}}" if text != defaulted[1] + "}" else text
        elif not pattern(PLAIN_EXPANSION).fullmatch(text) or not is_plain(text):
            return UNREADABLE
        mask = FIRST_SUBSTITUTION if runs else FIRST_VARIABLE
        mask += self._depth * MASKS_PER_DEPTH + len(masked)
        masked[mask] = text
        return chr(mask)

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _gap(self, start: int) -> str:
        gap = self._source[self._position : start]
        if gap in PLAIN_GAPS:
            return PLAIN_GAPS[gap]
        gap = gap.replace(b"\\\n", b" ")
        space = "\n" if b"\n" in gap else " "
        # The grammar leaves some text out of the tree: an escaped space, the dash in `cat - <<A`.
        if skipped := gap.strip():
            return f" {'-' if skipped == b'-' else HIDDEN}{space}"
        return space

    def _emit(self, piece: str, end: int) -> None:
        if piece:
            self._pieces.append(piece)
        self._position = end


def _judge(word: bytes, judge: Role | Arguments) -> tuple[str, Any]:
    """What a word keeps, in its own quotes, and the judge of the next."""
    written = word.decode(errors="replace")
    value = unquote(written)
    if isinstance(judge, Arguments):
        kept, judge = judge.read(value)
    else:
        kept = keep(value, judge)
    if kept == value:
        return written, judge
    if not value.isascii():
        masks = pattern(SUBSTITUTION_MASK).findall(value)
        kept += "".join(mask for mask in masks if mask not in kept)
    return requote(written, kept), judge


# Commands seldom repeat, but most of their words do.
_judge_short = lru_cache(maxsize=8192)(_judge)


def _token(kind: str, text: str) -> str:
    if kind == "comment":
        return f"# {CUT if text.endswith(CUT) else HIDDEN}"
    return text if text in (kind, "") or pattern(VERBATIM).fullmatch(text) else CUT


@cache
def _start(room: int, depth: int) -> Arguments:
    def redact_script(text: str) -> str:
        if depth == MAX_DEPTH:
            return CUT
        return write(*syntax.understood(text.encode()), room, depth + 1)

    return Arguments(redact_script)
