"""Take the quotes off a word, and put them back on what is left of it."""

import re

from collectors.caching import pattern
from collectors.redact.shapes import MASKS
from collectors.redact.text import HIDDEN

SEGMENT = r"""(?s)'[^']*'|"(?>(?:[^"\\]+|\\.)*)"|\\.|[^'"\\]+|."""
NEEDS_NO_QUOTES = rf"[\w@%+=:,./~*?\[\]{MASKS}-]*"


def unquote(written: str) -> str:
    if "'" in written or '"' in written or "\\" in written:
        return pattern(SEGMENT).sub(_value, written)
    return written


def substitutes(written: str) -> bool:
    """Whether the shell would run a command to expand the word."""
    if "$(" not in written and "`" not in written:
        return False
    segments = pattern(SEGMENT).findall(written)
    live = [pattern(r"(?s)\\.").sub("_", text) for text in segments if text[0] != "'"]
    return any("$(" in text or "`" in text for text in live)


def _value(segment: re.Match[str]) -> str:
    text = segment[0]
    if text[0] == "'":
        return text[1:-1]
    if text[0] == '"':
        return pattern(r'\\(?:\n|([$`"\\]))').sub(r"\1", text[1:-1])
    return text.removeprefix("\\\n").removeprefix("\\")


def requote(written: str, kept: str) -> str:
    """Spell `kept` as `written` is spelled, for as long as the two agree."""
    for segment in pattern(SEGMENT).finditer(written):
        value = _value(segment)
        if not kept.startswith(value):
            return written[: segment.start()] + _quote(kept, segment[0][0])
        kept = kept[len(value) :]
    return written + _quote(kept, "")


def _quote(text: str, quote: str) -> str:
    quoted = quote in ("'", '"')
    if text in ("", HIDDEN) or (not quoted and pattern(NEEDS_NO_QUOTES).fullmatch(text)):
        return text
    if quote != '"' and not pattern(f"['{MASKS}]").search(text):
        return f"'{text}'"
    return '"' + pattern(r'[$`"\\]').sub(r"\\\g<0>", text) + '"'
