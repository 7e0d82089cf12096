"""Remove secrets from text before it is stored."""

import re
from collections.abc import Callable
from functools import cache, lru_cache

HIDDEN = "***"
CUT = "…"
MAX_COMMAND = 400
MAX_TEXT = 1024
# Only this much of a command is examined, and the rest is dropped unseen.
MAX_EXAMINED = 4000

# Possessive groups are faulty before Python 3.11.5, so these patterns use atomic ones.
# One shell word. An unclosed quote runs to the end, so a cut cannot expose what it held.
WORD = r"""(?>(?:"(?>(?:[^"\\]|\\.?)*)"?|'[^']*+'?|\$?\([^)]*+\)?|`[^`]*+`?|\\.|[^\s;&|)'"`\\])+)"""
CLOSERS = {"'": "'", '"': '"', "`": "`", "(": ")"}
SECRET_NAME = r"(?:passw(?:or)?d|passphrase|secret|token|api[-_]?key|access[-_]key|credentials?)"
SECRET_HINTS = ("pass", "secret", "token", "key", "credential")
URL = (
    r"""(?<=\w://)(?:[^\s/'"]*@|[^\s:/'"]+:(?!\d+(?![^\s/'"?#]))[^\s'"]*@)?"""
    r"""([\w.:%\[\]${}*-]*)(?:(?:[^\s'"`;|)<>&]|&(?![&\s])|;(?=\w+=))*)"""
)

VALUE_START = rf"""(?i)(?<=[\w\]+])=(?![=~])|{SECRET_NAME}[\w-]{{0,40}}+\\?['"]?\s*[:=] ?"""

# Most runs meet few of these patterns, and compiling them all would double the start-up time.
pattern = cache(re.compile)


def _without_value(match: re.Match[str]) -> str:
    """Inside quotes, nothing tells where a value ends, so the rest of the word goes."""
    word = match[0]
    found = pattern(VALUE_START).search(word) if "=" in word or ":" in word else None
    if not found or found.end() == len(word):
        return word
    kept = word[: found.end()]
    opened = re.sub(r"""\\.|"(?:[^"\\]|\\.)*"|'[^']*'""", "", kept)
    opener = next((character for character in opened if character in CLOSERS), "")
    return kept + HIDDEN + CLOSERS.get(opener, "")


# (text that must be present in lower case, pattern, replacement), applied in this order.
COMMAND_RULES: list[tuple[tuple[str, ...], str, str | Callable[[re.Match[str]], str]]] = [
    (
        ("<<",),
        r"""(?ms)^([^\n]*(?<!<)<<-?\s*\\?(['"]?)([^\s'"<;&|)]+)\2[^\n]*\n).*?(^\t*\3$|\Z)""",
        r"\1\4",
    ),
    (("<<<",), rf"(?s)(<<<\s*){WORD}", rf"\1{HIDDEN}"),
    (("://",), URL, r"\1"),
    (
        (" -h", "header"),
        r"""(?s)((?<!\S)(?:-H|--(?:proxy-)?header)[\s=]*)(?=['"]?([\w-]+):)""" + WORD,
        rf"\1'\2: {HIDDEN}'",
    ),
    (("=", *SECRET_HINTS), f"(?s){WORD}", _without_value),
    (
        ("authorization", "cookie", "bearer "),
        r"""(?i)\b((?:authorization|cookie)\\?['"]?\s*:\s*\\?['"]?|bearer\s+)[^'"\n]+""",
        rf"\1{HIDDEN}",
    ),
    (
        SECRET_HINTS,
        rf"""(?is)({SECRET_NAME}[\w-]{{0,40}}+(?:\\?['"])?\s*[:=]\s*+)(?!\*\*\*){WORD}""",
        rf"\1{HIDDEN}",
    ),
    (
        SECRET_HINTS,
        rf"(?is)((?:(?<!\S)--?|\bset\s+\S{{0,80}}?)[\w-]{{0,40}}?(?:{SECRET_NAME}|pass|key)\s+)"
        rf"(?![-<]){WORD}",
        rf"\1{HIDDEN}",
    ),
    (
        ("curl", "http", "wget", "gh "),
        r"(?s)((?<!\S)(?:-[a-zA-Z]{0,4}[uUdb]|-a|--(?:proxy-)?user|--auth|--cookie|--body"
        rf"|--data[\w-]*|--json|--oauth2-bearer)\s+|(?<!\S)-u(?=\S+:))(?!-|\w+://){WORD}",
        rf"\1{HIDDEN}",
    ),
    (
        ("mysql", "maria", "mongo", "sshpass", "login", "redis", "zip", "7z", "security", "sqlcmd"),
        r"(?s)(\b(?:mysql|maria|mongo|sshpass|login|redis-cli|(?:un)?zip|7z|security|sqlcmd)"
        rf"[^|;&\n]{{0,300}}?\s-[pPaw]\s*)(?!-){WORD}",
        rf"\1{HIDDEN}",
    ),
    (
        ("-stdin", "-token", "sudo -s", "passwd", "secret", "login"),
        rf"(?s)(\b(?:echo|printf)\s+)(?>(?:{WORD}\s*)+)"
        r"(?=\|[^|;\n]*(?:-stdin|-token|sudo -S|passwd|secret|login))",
        rf"\1{HIDDEN} ",
    ),
    (("@",), r"""(?<![^\s'"])[\w.-]+:[^\s@'"/]+@(?=[\w.-]+\.)""", ""),
]
ANY_HINT = "|".join(re.escape(hint) for hints, _, _ in COMMAND_RULES for hint in hints)
TOKEN = (
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*"
    r"|(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|sk-|[sr]k_(?:live|test)_|xox[a-z]-|xapp-"
    r"|npm_|pypi-|hf_|AIza|ya29\.|dop_v1_|hvs\.|SG\.|eyJ)[\w.+=-]{16,}"
    r"|(?<![A-Za-z0-9])A[KS]IA[A-Z0-9]{16}"
)
PLAIN_WORD = r"[a-z]{1,15}\d{0,3}|[a-z\d]{0,5}"
TOKEN_START = r"[-_.][\w.+=-]{16}|A[KSI]|eyJ|-----B"
# Keys with no known prefix: a long run of letters and digits, or base64 of both cases.
OPAQUE = (
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)[A-Za-z0-9]{24,}"
    r"|(?<![\w+/.~-])(?!/)(?=[^\s\d]{0,40}\d)(?=[^\sA-Z]{0,20}[A-Z])[A-Za-z0-9+/]{40,}(?![\w./-])"
)


@lru_cache(maxsize=1 << 14)
def redact_text(text: str) -> str:
    """Make a path, a name or a reason fit to store."""
    text = text[:MAX_EXAMINED]
    if "://" in text:
        text = pattern(URL).sub(r"\1", text)
    return _fit(_hide_tokens(text), MAX_TEXT)


@lru_cache(maxsize=4096)
def redact_host(host: str) -> str:
    """Give it before it is lower-cased. A name of plain words is kept, though it begins `pypi-`."""
    pieces = re.split("[.:-]", host)
    if len(host) <= MAX_TEXT and all(map(pattern(PLAIN_WORD).fullmatch, pieces)):
        return host
    return redact_text(redact_text(host).lower())


@lru_cache(maxsize=4096)
def redact_command(command: str) -> str:
    """Keep what tells commands apart (programs, files, hosts) and drop what may be a secret."""
    text = command
    if len(text) > MAX_EXAMINED:
        text = text[: max(text.rfind(" ", 0, MAX_EXAMINED), 0)] + f" {CUT}"
    lower = text.lower()
    for hints, rule, replacement in COMMAND_RULES if pattern(ANY_HINT).search(lower) else ():
        for hint in hints:
            if hint in lower:
                text = pattern(rule).sub(replacement, text)
                break
    text = _hide_tokens(text)
    if pattern(r"[A-Za-z0-9+/]{24}").search(text):
        text = pattern(OPAQUE).sub(HIDDEN, text)
    return _fit(text, MAX_COMMAND)


def _hide_tokens(text: str) -> str:
    return pattern(TOKEN).sub(HIDDEN, text) if pattern(TOKEN_START).search(text) else text


def _fit(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + CUT
