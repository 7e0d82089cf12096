"""Read what a call gave back to the model. A quick failure is often recorded nowhere else."""

import json
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from collectors.caching import pattern
from collectors.inference.quick import needles_in

# "cut" is a call that ended before its command had, and "unrun" one that Codex turned down.
Ending = Literal["completed", "running", "failed", "cut", "unrun", "unfamiliar"]
HEADER = (
    r"(?:(?:Chunk ID|Wall time|Original token count|Total output lines): .*\n"
    r"|(?:Process exited with code|Exit code:) (?P<status>-?\d{1,10})\n"
    r"|Process running with session ID (?P<process>\d+)\n)+Output:\n"
)
# It can be cut short, and then it is no JSON. Codex gives `"output"` as the last key.
RESULT = (
    r'\{\s*"chunk_id":\s*"\w*",(?:\s*(?:"exit_code":\s*(?P<status>-?\d{1,10})'
    r'|"session_id":\s*(?P<process>\d+)|"\w+":\s*[\d.eE+-]+),)*'
    r'\s*"output":\s*"(?P<output>(?:[^"\\]++|\\.)*+)"?'
)
CELL = "Script running with cell ID "
ERROR = "Script error:\n"
ENDINGS: dict[str, Ending] = {
    "Script completed": "completed",
    CELL: "running",
    "Script failed": "failed",
    "Script terminated": "cut",
    "aborted": "cut",
}
# Older clients name the command in an error.
NAMING = r"(?s)\Aexec_command failed for `.*?`(?=: [A-Z]\w+ \{ message: )"
KILLED = r'exec_command failed: ProcessFailed \{ message: "((?:[^"\\]|\\.)*)"'
# Where a refused command also printed what looks like a denial, the error says that it was never
# started, and no item is written. Each layer of quoting adds backslashes.
REFUSED = (
    r'exec_command failed: \w+ \{ message: \\*"(?:Rejected\(\\*")?'
    r'(Network access (?:[^"\\\n]|\\*+"[^"\\\s]++\\*+"(?= was )){1,600})'
)
# Codex writes no item for a quick failure that says one of these, be it a denial or not.
ERRORS = r"(?i)permission denied|operation not permitted|read-only file system"
# A shorter line of one output may well be a part of another's.
DISTINCT, MAX_LINES = 12, 200
UNRUN = (
    *("exec_command failed: CreateProcess", "approval policy is ", "failed to parse function"),
    *("SyntaxError: ", "unsupported call", "exec command rejected", "Command blocked by "),
)


class Result(Struct, frozen=True, gc=False):
    """With no `status`, the command still ran, as `process`. -1 is one that Codex itself ended.

    One that `is_loose` was picked out of other text, which a command may have made up.
    """

    output: str
    status: int | None
    process: str | None = None
    is_loose: bool = False


class Answer(Struct, gc=False):
    """`printed` is the rest of what a script printed, and `killed` why Codex ended a command."""

    ending: Ending
    results: list[Result] = []
    printed: list[str] = []
    killed: str | None = None
    cell: str | None = None


def of_command(text: str) -> Answer:
    if header := pattern(HEADER).match(text):
        result = Result(text[header.end() :], _number(header["status"]), header["process"])
        return Answer("completed", [result])
    if text.startswith(("aborted", "write_stdin failed")):
        return Answer("cut")
    return _of_error(text, "unfamiliar")


def of_script(parts: list[str]) -> Answer:
    header, _, first = parts[0].partition("\nOutput:\n") if parts else ("", "", "")
    ending = ENDINGS.get(next(filter(header.startswith, ENDINGS), ""), "unfamiliar")
    printed = [part for part in (first, *parts[1:]) if part]
    answer = Answer(ending)
    if ending == "failed" and printed and ERROR in printed[-1]:
        printed[-1], _, error = printed[-1].rpartition(ERROR)
        answer = _of_error(error, "failed")
    elif ending == "running":
        answer.cell = header.removeprefix(CELL).partition("\n")[0]
    answer.printed = printed
    return answer


def _of_error(text: str, otherwise: Ending) -> Answer:
    text = pattern(NAMING).sub("exec_command failed", text)
    if killed := pattern(KILLED).match(text):
        return Answer("failed", killed=_unquoted(killed[1]))
    if refused := pattern(REFUSED).match(text):
        return Answer("failed", killed=refused[1].replace("\\", ""))
    return Answer("unrun" if text.startswith(UNRUN) else otherwise)


def results_in(text: str) -> list[Result]:
    """Those that a script printed whole."""
    return [
        Result(_unquoted(found["output"]), _number(found["status"]), found["process"])
        for found in pattern(RESULT).finditer(text)
    ]


def refusals_in(text: str) -> list[str]:
    """Why Codex ended commands, in errors that a script caught and printed."""
    return [sentence.replace("\\", "") for sentence in pattern(REFUSED).findall(text)]


def is_shortened(text: str) -> bool:
    return " tokens truncated…" in text


def has_error(text: str) -> bool:
    return bool(pattern(ERRORS).search(text))


def without(texts: list[str], known: str) -> Iterator[str]:
    """What a script printed, less the lines of `known` outputs. It may cut or label a line."""
    told = dict.fromkeys(map(str.strip, known.splitlines()))
    errors = [line for line in told if len(line) > DISTINCT and needles_in(line)][:MAX_LINES]
    joined = "\n".join(errors)
    for text in texts:
        if text.startswith(("{", "[")):
            text = text.replace("\\n", "\n").replace('\\"', '"')
        lines = [line for line in text.splitlines() if line.strip() not in told]
        repeats = {
            line
            for line in list(filter(needles_in, lines))[:MAX_LINES]
            if line.strip() in joined or any(error in line for error in errors)
        }
        yield "\n".join(line for line in lines if line not in repeats)


def _number(digits: str | None) -> int | None:
    return int(digits) if digits else None


def _unquoted(text: str) -> str:
    try:
        plain = str(json.loads(f'"{text}"', strict=False))
    except ValueError:
        plain = text.replace("\\n", "\n").replace('\\"', '"')
    return plain.encode(errors="replace").decode()
