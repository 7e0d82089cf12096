"""Decode transcript lines into the few fields that we use. The rest is skipped unread."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from collectors import jsontext
from collectors.jsontext import UNREADABLE

NOTHING = Raw(b"null")


class Content(Struct, gc=False):
    type: str = ""
    id: str = ""
    name: str | None = None
    tool_use_id: str = ""
    is_error: bool | None = None
    input: Raw = NOTHING
    content: Raw = NOTHING


class Message(Struct, gc=False):
    id: str | None = None
    content: str | list[Content] = ""


class Attachment(Struct, gc=False):
    type: str = ""
    content: Raw = NOTHING
    prompt: Raw = NOTHING


class Decision(Struct, rename="camel", gc=False):
    decision: Any = None
    reason_type: Any = None


class Row(Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str | None = None
    timestamp: str | None = None
    session_id: str | None = None
    cwd: str | None = None
    entrypoint: str | None = None
    version: str | None = None
    permission_mode: str | None = None
    is_meta: bool | None = None
    message: Message | None = None
    attachment: Attachment | None = None
    content: Raw = NOTHING
    sandboxed: bool | None = None
    sandbox_violations: list[Any] | None = None
    tool_result_remedy: Any = None
    tool_denial_kind: Any = None
    permission_decision: Decision | None = None
    tool_use_result: Raw = NOTHING
    server_classifier_context: Raw = NOTHING


class Input(Struct, gc=False):
    command: str
    escape: Any = msgspec.field(name="dangerouslyDisableSandbox", default=False)
    allowed_domains: Any = None


class Outcome(Struct, rename="camel", gc=False):
    background_task_id: Any = None


class Text(Struct, gc=False):
    text: str = ""


class Damaged(Struct, frozen=True):
    """A line that may have held a result."""

    reason: str


_row = msgspec.json.Decoder(Row)
_input = msgspec.json.Decoder(Input)
_outcome = msgspec.json.Decoder(Outcome | str | list[Raw] | None)
_text = msgspec.json.Decoder(str | list[Text])
RELEVANT = re.compile(rb'"type": ?"(?:tool_use|tool_result)"|"tool_use_id"|"sandboxed"|"Bash"')


def decode_rows(data: bytes) -> Iterator[Row | Damaged]:
    try:
        return iter(_row.decode_lines(data))
    except UNREADABLE:
        return (row for line in data.split(b"\n") if line.strip() and (row := decode_row(line)))


def decode_row(line: bytes) -> Row | Damaged | None:
    """None is a row of an unfamiliar type, which is no loss."""
    try:
        return jsontext.decode(_row, line)
    except msgspec.ValidationError:
        if RELEVANT.search(line) and re.search(rb'"type": ?"(?:user|assistant)"', line):
            return Damaged("a Bash call or its result has a shape that we cannot parse")
        return None
    except RecursionError:
        return Damaged("a transcript line is nested too deeply")
    except ValueError:
        # Rows that were pasted into an issue come back inside a Markdown fence.
        return None if line.startswith(b"```") else Damaged("a transcript line is not JSON")


def _decode(decoder: msgspec.json.Decoder[Any], raw: Raw) -> Any:
    try:
        return jsontext.decode(decoder, raw)
    except UNREADABLE:
        return None


def input_of(call: Content) -> Input | None:
    found: Input | None = _decode(_input, call.input)
    return found


def text_of(raw: Raw) -> str | None:
    found: str | list[Text] | None = _decode(_text, raw)
    return "\n".join(part.text for part in found) if isinstance(found, list) else found


def in_background(row: Row) -> bool:
    outcome = _decode(_outcome, row.tool_use_result)
    return isinstance(outcome, Outcome) and bool(outcome.background_task_id)
