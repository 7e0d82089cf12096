"""The type of a settings value, and what is wrong with a value that does not have it."""

import json
import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from observer.agents.settings import (
    SCOPES,
    Fault,
    KeyPath,
    Platform,
    Scope,
)

TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "number",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


class Shape(Struct):
    """`item` is each member of an array, or each value of an object with free names.

    `names` are those of the free names that mean something. A `filled` value may not be empty,
    and a `closed` object may have no other fields.
    Whatever is wrong within a `tolerant` value, the client loads the file.
    """

    type: str
    values: tuple[str | int, ...] = ()
    options: tuple["Shape", ...] = ()
    item: "Shape | None" = None
    fields: dict[str, "Shape"] = {}
    required: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    nullable: bool = False
    filled: bool = False
    closed: bool = False
    whole: bool = False
    bounds: tuple[float, float] | None = None
    pattern: str | None = None
    tolerant: bool = False
    scopes: tuple[Scope, ...] = SCOPES
    platform: Platform | None = None
    since: str | None = None


def misfits(value: Any, shape: Shape, path: KeyPath = ()) -> Iterator[Fault]:
    if value is None and shape.nullable:
        return
    found = _union(value, shape, path) if shape.options else _single(value, shape, path)
    for fault in found:
        yield Fault(fault.message, fault.path, tolerated=fault.tolerated or shape.tolerant)


def _union(value: Any, shape: Shape, path: KeyPath) -> list[Fault]:
    """The faults against the option that comes nearest."""
    given = TYPES[type(value)]
    tried = [list(misfits(value, o, path)) for o in shape.options if o.type == given]
    wanted = " or ".join(dict.fromkeys(option.type for option in shape.options))
    return min(tried, key=len, default=[Fault(f"expected {wanted}, got {given}", path)])


def _single(value: Any, shape: Shape, path: KeyPath) -> Iterator[Fault]:
    if shape.type == "any":
        return
    if message := _flaw(value, shape):
        yield Fault(message, path)
    elif isinstance(value, list) and shape.item:
        for index, item in enumerate(value):
            yield from misfits(item, shape.item, (*path, index))
    elif isinstance(value, dict):
        for name, item in value.items():
            if field := shape.fields.get(name, shape.item):
                yield from misfits(item, field, (*path, name))
            elif shape.closed:
                yield Fault(f"only {', '.join(shape.fields)} may stand here", (*path, name))


def _flaw(value: Any, shape: Shape) -> str | None:
    if (given := TYPES[type(value)]) != shape.type:
        return f"expected {shape.type}, got {given}"
    if shape.values and value not in shape.values:
        return f"expected {' or '.join(map(json.dumps, shape.values))}"
    if shape.filled and not value:
        return "it may not be empty"
    if shape.whole and value % 1:
        return "expected a whole number"
    if shape.bounds and not shape.bounds[0] <= value <= shape.bounds[1]:
        return "expected a number from {:g} to {:g}".format(*shape.bounds)
    if shape.pattern and not re.fullmatch(shape.pattern, value):
        return f"expected text of the form {shape.pattern}"
    if missing := [name for name in shape.required if name not in value]:
        return f'it lacks "{missing[0]}"'
    return None
