"""The lines that `observer trace` prints, written and read back.

Any command can print them too. Read them only where `runs_trace` holds, and as inferred.
"""

import json
import posixpath
import shlex
from collections.abc import Iterator, Sequence
from typing import Literal, cast, get_args

from msgspec import Struct

from collectors import shell
from collectors.caching import pattern
from collectors.causes import Cause
from collectors.records import Kind

MARK = "observer trace: "
Outcome = Literal["complete", "incomplete", "not traced"]

# Possessive groups are faulty before Python 3.11.5, so this one is atomic.
QUOTED = r'"(?>(?:[^"\\\x00-\x1f]|\\["\\bfnrt]|\\u[0-9a-f]{4})*)"'
REFUSED = (
    rf"refused ({'|'.join(get_args(Kind))}) \(({'|'.join(get_args(Cause))})\): (\w{{1,32}})"
    rf"(?: ({QUOTED}))?(?: by ({QUOTED}))?(?:, (\d{{1,12}}) times)?"
)
CLOSING = rf"({'|'.join(get_args(Outcome))})(?:, (\d{{1,6}}) listed)?\. .*"
LINE = rf"(?m)^{MARK}([^\r\n]*)"
# Programs that start observer, as in `uv run observer` and `python3 -m observer`.
LAUNCHER = r"uvx?|pipx|poetry|python[\d.]*"
SHELLS = frozenset({"sh", "bash", "dash", "zsh"})


class Refused(Struct, frozen=True):
    """`count` calls. Where many paths were refused, `target` is the directory that holds them."""

    kind: Kind
    cause: Cause
    operation: str
    target: str | None
    process: str | None
    count: int = 1


class Traced(Struct, frozen=True):
    """Unless it is `complete`, more may have been refused than it lists."""

    refusals: tuple[Refused, ...]
    complete: bool


def refusal_line(refused: Refused) -> str:
    line = f"{MARK}refused {refused.kind} ({refused.cause}): {refused.operation}"
    if refused.target:
        line += f" {_quote(refused.target)}"
    if refused.process:
        line += f" by {_quote(refused.process)}"
    return f"{line}, {refused.count} times" if refused.count > 1 else line


def write(
    outcome: Outcome, summary: str, refusals: Sequence[Refused] = (), notes: Sequence[str] = ()
) -> Iterator[str]:
    """The closing line counts the refusals, so a reader can tell when some were cut off."""
    # The command's output may stop in the middle of a line.
    yield ""
    yield from map(refusal_line, refusals)
    yield from (f"{MARK}note: {note}" for note in notes)
    listed = f", {len(refusals)} listed" if refusals else ""
    yield f"{MARK}{outcome}{listed}. {summary}"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _unquote(quoted: str | None) -> str | None:
    return str(json.loads(quoted)).encode(errors="replace").decode() if quoted else None


def read(output: str) -> Traced | None:
    """All the traces in a call's output, as one. None when it holds none."""
    refusals: list[Refused] = []
    closings: list[bool] = []
    unclosed = 0
    for line in pattern(LINE).findall(output):
        if found := pattern(REFUSED).fullmatch(line):
            kind, cause = cast(Kind, found[1]), cast(Cause, found[2])
            target, process = _unquote(found[4]), _unquote(found[5])
            refusals.append(Refused(kind, cause, found[3], target, process, int(found[6] or 1)))
            unclosed += 1
        elif found := pattern(CLOSING).fullmatch(line):
            closings.append(found[1] == "complete" and int(found[2] or 0) == unclosed)
            unclosed = 0
    if not refusals and not closings:
        return None
    return Traced(tuple(refusals), all(closings) and not unclosed)


def runs_trace(command: str) -> bool:
    return bool(traced_commands(command))


def unwrapped(command: str) -> str:
    """The work of all the traces in a shell command, as one script."""
    return "; ".join(traced_commands(command))


def traced_commands(command: str) -> list[str]:
    """What each `observer trace` in a shell command runs. Of `sh -c SCRIPT`, that is the script."""
    if "trace" not in command:
        return []
    traced = (_traced_words(part) for part in shell.parse(command).parts)
    return [_script(words) for words in traced if words]


def _traced_words(part: shell.Part) -> tuple[str, ...]:
    words = part.unwrapped.words
    if "trace" not in words[1:]:
        return ()
    at = words.index("trace", 1)
    if posixpath.basename(words[at - 1].strip("'\"")) != "observer":
        return ()
    if at > 1 and not pattern(LAUNCHER).fullmatch(part.program):
        return ()
    rest = words[at + 1 :]
    if rest[:1] == ("--",):
        return rest[1:]
    return () if rest[:1] in (("-h",), ("--help",)) else rest


def _script(words: tuple[str, ...]) -> str:
    text = " ".join(words)
    if len(words) != 3 or posixpath.basename(words[0]) not in SHELLS or words[1] != "-c":
        return text
    try:
        return " ".join(shlex.split(words[2]))
    except ValueError:
        return text
