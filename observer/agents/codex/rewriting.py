"""Change TOML text to hold other data. A statement whose value stays keeps its bytes and place.

tomlkit edits within one statement only. Given a whole file, it parts a comment from the table
below it, repeats a header's comment, and drops that of a deleted key.
"""

from collections.abc import Iterator
from typing import Any

from observer.agents.codex.files import from_toml
from observer.agents.codex.model import Steps
from observer.agents.codex.statements import Statement, dotted, literal, split
from observer.agents.settings import MISSING, Data, lookup


def rewritten(text: str, data: Data) -> str | None:
    """None where the result does not read back as the data."""
    from tomlkit.exceptions import TOMLKitError

    newline = "\r\n" if text.count("\r\n") * 2 > text.count("\n") else "\n"
    ending = newline if text and not text.endswith("\n") else ""
    try:
        result = "".join(_revised(text + ending, data, newline))
        for table, values in _missing(from_toml(result), data, ()):
            result = _with(list(split(result)), table, values, newline)
        result = result.removesuffix(ending)
        return result if from_toml(result) == data else None
    except (ValueError, TypeError, LookupError, TOMLKitError):
        return None


def _revised(text: str, data: Data, newline: str) -> list[str]:
    """The statements with their new values. One that goes leaves its comments."""
    old = from_toml(text)
    kept: list[str] = []
    for statement in split(text):
        before, after = lookup(old, statement.path), lookup(data, statement.path)
        if not statement.path or before == after:
            kept.append(statement.text)
        elif after is MISSING or isinstance(before, dict) != isinstance(after, dict):
            if statement.is_header and kept and not kept[-1].strip():
                kept.pop()
            kept += [comment + newline for comment in statement.comments]
        elif statement.is_header:
            kept.append(statement.text)
        else:
            kept.append(_edited(statement, before, after, newline))
    return kept


def _edited(statement: Statement, before: Any, after: Any, newline: str) -> str:
    import tomlkit

    document = tomlkit.parse(statement.text.replace(newline, "\n"))
    _update(lookup(document, statement.key[:-1]), statement.key[-1], before, after)
    return tomlkit.dumps(document).replace("\n", newline)


def _update(table: Any, name: str, before: Any, after: Any) -> None:
    if after is MISSING:
        del table[name]
    elif isinstance(before, dict) and isinstance(after, dict):
        for key in before | after:
            if before.get(key) != after.get(key):
                _update(table[name], key, before.get(key), after.get(key, MISSING))
    elif isinstance(before, list) and isinstance(after, list):
        for item in (item for item in before if item not in after):
            table[name].remove(item)
        table[name].extend(item for item in after if item not in before)
    else:
        table[name] = _inline(after)


def _inline(value: Any) -> Any:
    import tomlkit

    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({name: _inline(inner) for name, inner in value.items()})
    return table


def _missing(present: Data | None, wanted: Data, table: Steps) -> Iterator[tuple[Steps, Data]]:
    """Each table with the values that it lacks. An empty one needs its header."""
    inner = {name: value for name, value in wanted.items() if isinstance(value, dict)}
    known = inner.keys() | (present or ())
    values = {name: value for name, value in wanted.items() if name not in known}
    if values or (present is None and not inner):
        yield table, values
    for name, value in inner.items():
        yield from _missing((present or {}).get(name), value, (*table, name))


def _with(statements: list[Statement], table: Steps, values: Data, newline: str) -> str:
    """The values follow their table's last one, under whichever header that has."""
    own = [n for n, s in enumerate(statements) if _is_part_of(s, table)]
    prefix: Steps = ()
    if own:
        place, lines = own[-1] + 1, []
        prefix = table[len(statements[own[-1]].table) :]
    elif table:
        place = _place_of_table(statements, table)
        lines = ["", f"[{dotted(table)}]"] if statements else [f"[{dotted(table)}]"]
    else:
        place, lines = _top(statements), []
    lines += [f"{dotted((*prefix, name))} = {literal(value)}" for name, value in values.items()]
    texts = [statement.text for statement in statements]
    texts[place:place] = [line + newline for line in lines]
    return "".join(texts)


def _is_part_of(statement: Statement, table: Steps) -> bool:
    is_within = bool(statement.path) and statement.path[: len(table)] == table
    return is_within and len(statement.table) <= len(table)


def _place_of_table(statements: list[Statement], table: Steps) -> int:
    """After the last of its kin, or else at the end."""
    kin = [n for n, s in enumerate(statements) if s.path and s.table[:1] == table[:1]]
    return kin[-1] + 1 if kin else len(statements)


def _top(statements: list[Statement]) -> int:
    """Above the first header and its comment, but below an editor's `#:schema` line."""
    place = next((n for n, s in enumerate(statements) if s.is_header), len(statements))
    while place and statements[place - 1].comments and statements[place - 1].text[:2] != "#:":
        place -= 1
    return place
