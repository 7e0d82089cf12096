"""Write a command out again from its parse tree, with only what is known to be harmless."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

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


def write(source: bytes, root: "Node", room: int) -> str:
    """`room` is how many characters each simple command may take for its arguments."""
    return _Writer(source, room, 0).write(root)


class _Writer:
    def __init__(self, source: bytes, room: int, depth: int) -> None:
        self._source, self._room, self._depth = source, room, depth
        self._pieces: list[str] = []
        self._position = 0

    def write(self, root: "Node") -> str:
        self._position = root.start_byte
        stack = [self._visit(root)]
        while stack and len(self._pieces) < MAX_PIECES:
            if (node := next(stack[-1], None)) is None:
                stack.pop()
            else:
                stack.append(self._visit(node))
        return "".join(self._pieces).strip()

    def _visit(self, node: "Node") -> Iterator["Node"]:
        """Write a node's own tokens, and yield each child that has to be visited."""
        if node.type in COMMANDS:
            return self._command(node)
        if node.type == "heredoc_redirect":
            return self._heredoc(node)
        return self._children(node.children, node.type)

    def _children(self, children: list["Node"], parent: str) -> Iterator["Node"]:
        role = ROLES.get(parent, Role.ANY)
        for group in self._grouped(children):
            node = group[0]
            if node.type == "variable_name" and len(group) == 1:
                self._emit(group, keep(self._text(node), Role.NAME))
            elif node.type in WORDS:
                self._emit(group, self._word(group, role))
                # The grammar hangs the arguments that follow a redirection on it.
                role = Role.OPAQUE if role is Role.NAME else role
            elif node.child_count:
                yield node
            else:
                self._token(node)
                if node.type == "test_operator" and (test := usage_of("test")):
                    role = test.options.get(self._text(node)) or Role.ANY

    def _token(self, node: "Node") -> None:
        text = self._text(node)
        if node.type == "comment":
            text = f"# {CUT if text.endswith(CUT) else HIDDEN}"
        elif text != node.type and not pattern(VERBATIM).fullmatch(text):
            text = text and CUT
        self._emit([node], text)

    def _command(self, command: "Node") -> Iterator["Node"]:
        arguments, used, last = Arguments(self._script), 0, ""
        for group in self._grouped(command.children, keywords=True):
            node = group[0]
            if len(self._pieces) >= MAX_PIECES:
                return
            if node.is_named and node.type not in WORDS:
                yield from self._children(group, "")
                last = ""
                continue
            if self._gap(node).endswith("\n"):
                # After some pipelines the grammar reads on into the next line's command.
                arguments, used, last = Arguments(self._script), 0, ""
            if node.type == "variable_assignment":
                text = self._word(group, Role.VARIABLE)
                if "=" not in text:
                    # It was no name, so the shell takes it for the program.
                    arguments.keep(text)
            elif used > self._room:
                text = self._word(group, Role.SECRET)
                if text == last == HIDDEN:
                    self._position = group[-1].end_byte
                    continue
            else:
                text = self._word(group, arguments)
                # The program's own name takes no room.
                used = used + len(text) + 1 if used else 1
            self._emit(group, text)
            last = text

    def _heredoc(self, heredoc: "Node") -> Iterator["Node"]:
        *children, end = heredoc.children
        start = next(n for n, child in enumerate(children) if child.type == "heredoc_start")
        yield from self._children(children[:start], "")
        delimiter = self._text(children[start])
        self._emit([children[start]], delimiter)
        for child in children[start + 1 :]:
            starts_line = self._gap(child).endswith("\n") or self._text(child).startswith("\n")
            if child.type == "heredoc_body" or starts_line:
                break
            yield from self._children([child], "")
        body = self._source[self._position : end.start_byte].decode(errors="replace").strip()
        expands = unquote(delimiter) == delimiter and ("$(" in body or "`" in body)
        if body:
            self._pieces.append(f"\n{CUT if expands or body == CUT else HIDDEN}")
        self._pieces.append(f"\n{self._text(end)}")
        self._position = end.end_byte

    def _grouped(self, nodes: list["Node"], keywords: bool = False) -> Iterator[list["Node"]]:
        """The grammar splits some words, as at a continued line. Each word is one group."""
        group: list[Node] = []
        end = None
        for node in nodes:
            is_word = node.type in WORDS or (keywords and not node.is_named)
            joins = is_word and end and self._source[end : node.start_byte] in (b"", b"\\\n")
            if group and not joins:
                yield group
                group = []
            group.append(node)
            end = node.end_byte if is_word else None
        if group:
            yield group

    def _word(self, group: list["Node"], judge: Role | Arguments) -> str:
        written, masked = self._masked(group)
        value = unquote(written)
        if isinstance(judge, Arguments):
            kept = judge.keep(value)
        else:
            kept = keep(value, Role.VARIABLE if group[0].type == "variable_assignment" else judge)
        if kept != value:
            if not value.isascii():
                masks = pattern(SUBSTITUTION_MASK).findall(value)
                kept += "".join(mask for mask in masks if mask not in kept)
            written = requote(written, kept)
        return written.translate(masked) if masked else written

    def _masked(self, group: list["Node"]) -> tuple[str, dict[int, str]]:
        """The word with a mask for each expansion, and the redacted text that each stands for."""
        position, end = group[0].start_byte, group[-1].end_byte
        written = self._source[position:end].decode(errors="replace")
        if not pattern(r"[$`(]").search(written):
            return written, {}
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
            text = _Writer(self._source, self._room, self._depth + 1).write(node)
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

    def _script(self, text: str) -> str:
        if self._depth == MAX_DEPTH:
            return CUT
        source, root = syntax.understood(text.encode())
        return _Writer(source, self._room, self._depth + 1).write(root)

    def _text(self, node: "Node") -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _gap(self, node: "Node") -> str:
        gap = self._source[self._position : node.start_byte]
        if gap in (b"", b" "):
            return gap.decode()
        gap = gap.replace(b"\\\n", b" ")
        space = "\n" if b"\n" in gap else " "
        # The grammar leaves some text out of the tree: an escaped space, the dash in `cat - <<A`.
        if skipped := gap.strip():
            return f" {'-' if skipped == b'-' else HIDDEN}{space}"
        return space

    def _emit(self, group: list["Node"], text: str) -> None:
        if piece := self._gap(group[0]) + text:
            self._pieces.append(piece)
        self._position = group[-1].end_byte
