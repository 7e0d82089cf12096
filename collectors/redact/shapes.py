"""What one word keeps, given its role. The word comes without quotes, its expansions masked."""

import re
from collections.abc import Callable

from collectors.caching import pattern
from collectors.redact import vocabulary
from collectors.redact.programs import Role
from collectors.redact.text import CUT, HIDDEN, MAX_TEXT, hide_tokens, redact_address

MASKS = r"\ue000-\uefff"
# Says nothing of its own: masks, a wildcard, a mark.
EMPTY = rf"[{MASKS}]*|\*+|{CUT}|-|\.\.?|\{{\}}|[;+]"
SECRET_NAME = (
    r"(?i)pass|pw|secret|token|key|auth(?!or\b)|cred|otp|cookie|session|private|salt|seed|licen"
    r"|(?<![a-z])(?:pin|pat|code|sig)(?![a-z])"
)
PLACE_NAME = r"(?i)(?:file|path|dir|directory|home|prefix)$"
NAME = rf"[\w@%+=:,./~*?\[\]{{}}^<>!|\ {MASKS}-]+"
PATH = rf"[\w@./~*{MASKS}-]+"
SCHEME = r"(?:[a-z][a-z\d]{1,11}[+:])?[a-z][a-z\d]{1,11}://"
EMBEDDED_URL = r"""((?:https?|wss?|ftp|ssh)://)([^\s'"`\\]+)(?<![).,;])"""
KEY = r"(?s)([A-Za-z_][\w.-]{0,63}\+?)=(?!=)(.+)"
RUN = r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|[A-Za-z\d]{10,}"
SYLLABLE = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+"
SELECTOR = r"\d{1,5}(?:,(?:\d{1,5}|\$))?[pdq]|(?:\.[A-Za-z_]*(?:\[\d{0,2}\])?)+"


def keep(word: str, role: Role) -> str:
    if pattern(EMPTY).fullmatch(word):
        return word
    if role is Role.SECRET:
        return HIDDEN
    if "://" in word and (scheme := pattern(SCHEME).match(word)):
        return _url(scheme[0], word[scheme.end() :])
    return SHAPES[role](word)


def role_of_value(name: str, otherwise: Role = Role.ANY) -> Role:
    """What the name of an option, a variable or a setting tells about its value."""
    place = pattern(PLACE_NAME).search(name)
    if pattern(SECRET_NAME).search(name):
        return Role.OPAQUE if place else Role.SECRET
    return Role.NAME if place else otherwise


def is_plain(word: str) -> bool:
    return _hide_random(word) == word


def redact_message(text: str) -> str:
    """What a program printed: keep the words of common errors, paths and hosts."""
    words = pattern(r"""[^\s'"(),]+""").sub(_message_word, hide_tokens(text[:MAX_TEXT]))
    return pattern(r"\*\*\*(?: \*\*\*)+").sub(HIDDEN, words)


def _message_word(found: re.Match[str]) -> str:
    word = found[0].rstrip(":.")
    if word.lower() in vocabulary.PROSE or pattern(r"(?:[A-Z][a-z]+)+Error").fullmatch(word):
        return found[0]
    return keep(word, Role.ANY) + found[0][len(word) :]


def _url(scheme: str, address: str) -> str:
    if scheme in ("file://", "unix://"):
        return scheme + (_hide_random(address) if _is_evident_path(address) else HIDDEN)
    return scheme + redact_address(address)


def _hide_random(word: str) -> str:
    return pattern(RUN).sub(_hide_run, hide_tokens(word)) if len(word) >= 10 else word


def _hide_run(found: re.Match[str]) -> str:
    """Words change between letters, capitals and digits far less often than keys do."""
    run = found[0]
    if pattern(r"[\da-f-]+").fullmatch(run):
        # A short one is a commit, a container or a time.
        return run if len(run) <= 14 else HIDDEN
    syllables = pattern(SYLLABLE).findall(run)
    wordy = len(run) >= 3 * len(syllables) and max(map(len, syllables)) <= 24
    return run if wordy else HIDDEN


def _is_evident_path(word: str) -> bool:
    """Base64 has slashes too, so a path has to begin or end in a known way."""
    if not pattern(PATH).fullmatch(word):
        return False
    first, slash, rest = word.partition("/")
    if not first:
        return not rest or rest.partition("/")[0] in vocabulary.ROOTS
    if first == "~" or (slash and (first in vocabulary.COMMON or pattern(EMPTY).fullmatch(first))):
        return True
    _, dot, extension = word.rpartition(".")
    return bool(dot) and extension in vocabulary.EXTENSIONS and "@" not in word and is_plain(word)


def _opaque(word: str) -> str:
    if _is_evident_path(word):
        return _hide_random(word)
    if pattern(r"\d\d?|[a-z]").fullmatch(word):
        return word
    if (found := pattern(KEY).fullmatch(word)) and _is_variable(found[1]):
        return _setting(word)
    return _only_hosts(word)


def _only_hosts(text: str) -> str:
    """Of code or prose, keep where it connects to."""
    if "://" not in text:
        return HIDDEN
    urls = [_url(*url) for url in pattern(EMBEDDED_URL).findall(text)[:4]]
    return " ".join([HIDDEN, *urls, HIDDEN]) if urls else HIDDEN


def _any(word: str) -> str:
    # The end of a permission rule's prefix.
    stem = word.removesuffix("*").removesuffix(":")
    if all(piece in vocabulary.COMMON for piece in pattern("[:-]").split(stem)):
        return word
    if word in vocabulary.COMMON or pattern(r"(?:localhost|127\.0\.0\.1)(?::\d+)?").fullmatch(word):
        return word
    return _opaque(word)


def _word(word: str) -> str:
    plain = pattern(r"[a-z][a-z\d:_-]{0,40}\*?").fullmatch(word) and is_plain(word)
    return word if plain else _any(word)


def _name(word: str) -> str:
    if "=" in word and pattern(r"[^=<>!~]*=(?!=)").match(word):
        return _setting(word)
    is_command = " -" in word and pattern(r" --?\w").search(word)
    if is_command or "://" in word or len(word) > MAX_TEXT or not pattern(NAME).fullmatch(word):
        return _only_hosts(word)
    if "@" in word and pattern(r"[^@]*:.*@(?!sha256:|\{)").match(word):
        return f"{HIDDEN}@{keep(word.rpartition('@')[2], Role.NAME)}"
    if pattern(r"(?![/~.])[A-Za-z\d+/]{20,}=*").fullmatch(word) and not is_plain(word):
        return HIDDEN
    return _hide_random(word)


def _address(word: str) -> str:
    if word in ("GET", "POST", "PUT", "PATCH", "DELETE", "HEAD"):
        return word
    kept = redact_address(word)
    is_host = pattern(rf"(?:\*+@)?(?:localhost|[\w.-]+\.(?:[a-z]+|\d+)|[\w.-]*:\d+|[{MASKS}]+)")
    found = is_host.match(kept)
    return kept if found and kept[found.end() :][:1] in ":/?#" else _opaque(word)


def _setting(word: str) -> str:
    found = pattern(KEY).fullmatch(word)
    if not found or not is_plain(found[1]):
        return word if _is_variable(word) else HIDDEN
    name, value = found.groups()
    # A value is judged once, so that `A=A=A=` cannot nest without end.
    if pattern(r"[\w.+-]*=").match(value):
        return f"{name}={HIDDEN}"
    return f"{name}={keep(value, role_of_value(name))}"


def _header(word: str) -> str:
    found = pattern(r"(?s)([A-Za-z][A-Za-z-]{0,63}: ?)(.*)").fullmatch(word)
    return found[1] + keep(found[2], Role.SECRET) if found and is_plain(found[1]) else HIDDEN


def _is_variable(word: str) -> bool:
    """Capitals alone could be a password, so it takes an underscore or a short name."""
    named = pattern(r"[A-Z]{1,5}|[A-Z][A-Z\d]*(?:_[A-Z\d]+)+").fullmatch(word)
    return bool(named) and is_plain(word)


def _variable(word: str) -> str:
    found = pattern(r"(?s)([A-Za-z_]\w*)(\[.*?\])?(\+?=)(.*)").fullmatch(word)
    if not found:
        return word if len(word) == 1 or _is_variable(word) else HIDDEN
    name, index, operator, value = found.groups("")
    if index and not pattern(r"\[\d{1,3}\]").fullmatch(index):
        index = f"[{HIDDEN}]"
    if hide_tokens(name) != name:
        return HIDDEN
    return name + index + operator + keep(value, role_of_value(name))


def _selector(word: str) -> str:
    return word if pattern(SELECTOR).fullmatch(word) and is_plain(word) else _any(word)


SHAPES: dict[Role, Callable[[str], str]] = {
    Role.OPAQUE: _opaque,
    Role.ANY: _any,
    Role.WORD: _word,
    Role.NAME: _name,
    Role.ADDRESS: _address,
    Role.SETTING: _setting,
    Role.HEADER: _header,
    Role.VARIABLE: _variable,
    Role.SELECTOR: _selector,
}
