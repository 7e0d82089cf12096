"""Split a shell command into the simple commands that it runs."""

from functools import cache
from typing import TYPE_CHECKING

from msgspec import Struct

from collectors import caching

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

WRAPPERS = frozenset({"command", "env", "exec", "nice", "nohup", "stdbuf", "time", "timeout"})
# Builtins and fillers, which are never what a command is about.
GLUE = frozenset(
    {":", "[", "cd", "echo", "exit", "export", "false", "printf", "pwd", "set", "sleep", "test"}
    | {"true", "wait"}
)


class Part(Struct, frozen=True):
    """One simple command: its words as written, without assignments and redirections."""

    words: tuple[str, ...]

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def unwrapped(self) -> "Part":
        """The command that `timeout 5 nice ...` and the like would run."""
        words = self.words
        if len(words) < 2 or words[0] not in WRAPPERS:
            return self
        while len(words) > 1 and words[0] in WRAPPERS:
            words = words[1:]
            while len(words) > 1 and (words[0][:1] in "-0123456789" or "=" in words[0]):
                words = words[1:]
        return Part(words)

    @property
    def program(self) -> str:
        return self.unwrapped.words[0].strip("'\"").rpartition("/")[2]


class Script(Struct, frozen=True):
    """`constructs` holds the grammar's name for each kind of syntax in the command.

    `redirects` is whether it names a file in a redirection, which `2>&1` does not.
    """

    parts: tuple[Part, ...]
    constructs: frozenset[str]
    variables: tuple[str, ...]
    redirects: bool
    understood: bool


@cache
def _parser() -> "Parser":
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


def tree(source: bytes) -> "Node":
    return _parser().parse(source).root_node


@caching.by_text(1024, short=4000)
def parse(command: str) -> Script:
    source = command.encode(errors="replace")
    root = tree(source)
    parts, constructs, stack = [], set(), [root]
    variables, redirects = [], False
    while stack:
        node = stack.pop()
        constructs.add(node.type)
        if node.type == "command":
            parts += _parts(source, node)
        elif node.type == "variable_assignment":
            variables.append((node.text or b"").partition(b"=")[0].decode(errors="replace"))
        elif node.type == "file_redirect":
            redirects = redirects or not (node.text or b"").rstrip(b"0123456789-").endswith(b"&")
        stack.extend(reversed(node.named_children))
    return Script(
        tuple(parts), frozenset(constructs), tuple(variables), redirects, not root.has_error
    )


def _parts(source: bytes, command: "Node") -> list[Part]:
    """One, unless the grammar has read on into the next line, as it does after some pipelines."""
    nodes = command.children_by_field_name("name") + command.children_by_field_name("argument")
    lines: list[list[str]] = []
    end = 0
    for node in nodes:
        word = source[node.start_byte : node.end_byte].decode(errors="replace")
        gap = source[end : node.start_byte].replace(b"\\\n", b"")
        if not lines or b"\n" in gap or word.startswith("\n"):
            lines.append([])
        if word:
            lines[-1].append(word.lstrip("\n"))
        end = node.end_byte
    return [Part(tuple(words)) for words in lines if words]


def program_for(command: str | None, mention: str | None = None) -> str | None:
    """The program that names `mention`, else the only one that does any work."""
    if not command:
        return None
    parts = [part for part in parse(command).parts if part.program not in GLUE]
    naming = [part for part in parts if mention and mention in part.text.lower()]
    programs = {part.program for part in naming or parts}
    if len(programs) > 1:
        programs -= {"cat", "grep", "head", "jq", "sort", "tail", "tee", "wc"}
    return programs.pop() if len(programs) == 1 else None
