"""Decode rollout lines into the few fields that we use. The rest is skipped unread."""

from typing import Any, TypeVar

import msgspec
from msgspec import Raw, Struct

from collectors import jsontext
from collectors.caching import pattern
from collectors.jsontext import UNREADABLE

Shape = TypeVar("Shape")
NOTHING = Raw(b"null")
RELEVANT = (
    rb'"type": ?"(?:session_meta|turn_context|CommandExecution|(?:function|custom_tool)_call\w*)"'
)


class Item(Struct, gc=False):
    """Only one of the type `CommandExecution` matters."""

    type: str = ""
    id: str = ""
    process_id: str | None = None
    command: list[str] = []
    cwd: str | None = None
    source: str | None = None
    exit_code: int | None = None
    aggregated_output: Raw = NOTHING


class Permissions(Struct, gc=False):
    approved_command_prefixes: list[list[str]] | None = None


class World(Struct, gc=False):
    permissions: Permissions | None = None


class Base(Struct, gc=False):
    """The part of another thread's rollout that a fork goes on from."""

    thread_id: str
    end_ordinal_exclusive: int


class Payload(Struct, gc=False):
    """The fields of every type of row together."""

    type: str = ""
    id: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    cwd: str | None = None
    originator: str | None = None
    cli_version: str | None = None
    history_base: Base | None = None
    subagent_history_start_ordinal: int | None = None
    approval_policy: Any = None
    permission_profile: Raw = NOTHING
    sandbox_policy: Raw = NOTHING
    state: Raw = NOTHING
    role: str | None = None
    content: Raw = NOTHING
    name: str | None = None
    namespace: str | None = None
    call_id: str | None = None
    input: Raw = NOTHING
    arguments: Raw = NOTHING
    output: Raw = NOTHING
    item: Item | None = None
    started_at_ms: float | None = None


class Row(Struct, gc=False):
    timestamp: str
    type: str
    payload: Payload
    ordinal: int | None = None


class Text(Struct, gc=False):
    text: str = ""


class Damaged(Struct, frozen=True):
    """A line that may have held a result."""

    reason: str


_row = msgspec.json.Decoder(Row)
_envelope = msgspec.json.Decoder(dict[str, Raw])
_world = msgspec.json.Decoder(World)
_text = msgspec.json.Decoder(str)
_parts = msgspec.json.Decoder(str | list[Text])


def decode_rows(data: bytes) -> list[Row] | list[Row | Damaged]:
    try:
        return _row.decode_lines(data)
    except UNREADABLE:
        return [row for line in data.split(b"\n") if line.strip() and (row := decode_row(line))]


def decode_row(line: bytes) -> Row | Damaged | None:
    """None is a row of an unfamiliar type, which is no loss."""
    try:
        return jsontext.decode(_row, line)
    except msgspec.ValidationError:
        is_row = "payload" in (field(_envelope, line) or ())
        if is_row and not pattern(RELEVANT).search(line):
            return None
        return Damaged("a rollout's row has a shape that we cannot parse")
    except RecursionError:
        return Damaged("a rollout's line is nested too deeply")
    except ValueError:
        # Rows that were pasted into an issue come back inside a Markdown fence.
        return None if line.startswith(b"```") else Damaged("a rollout's line is not JSON")


def field(decoder: msgspec.json.Decoder[Shape], raw: Raw | bytes | str) -> Shape | None:
    try:
        return jsontext.decode(decoder, raw)
    except UNREADABLE:
        return None


def text_of(raw: Raw) -> str | None:
    return field(_text, raw)


def parts_of(output: Raw) -> list[str] | None:
    found: str | list[Text] | None = field(_parts, output)
    if isinstance(found, list):
        return [part.text for part in found]
    return None if found is None else [found]


def prefixes_of(row: Row) -> list[list[str]] | None:
    """Those of the allow rules, if a `world_state` row states them."""
    world = field(_world, row.payload.state)
    return world.permissions.approved_command_prefixes if world and world.permissions else None
