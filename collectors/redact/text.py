"""Redact paths, hosts and reasons. As evidence, they lose only what shows as secret."""

import re

from collectors import caching
from collectors.caching import pattern

# Part of a word, or words of one simple command. It never hides another command.
HIDDEN = "***"
# Anything, whole commands included.
CUT = "…"
MAX_TEXT = 1024
# Only this much of a text is examined, and the rest is dropped unseen.
MAX_EXAMINED = 4000

TOKEN = (
    r"(?s)-----BEGIN [A-Z ]*PRIVATE KEY.*"
    r"|(?<![A-Za-z0-9])(?:gh[pousr]_|github_pat_|glpat-|[sr]k_(?:live|test)_|xox[a-z]-|AIza"
    r"|ya29\.|dop_v1_|hvs\.|SG\.|eyJ|(?P<ordinary>sk-|xapp-|npm_|pypi-|hf_))[\w.+=-]{16,}"
    r"|(?<![A-Za-z0-9])A[KS]IA[A-Z0-9]{16}"
)
TOKEN_START = r"[-_.][\w.+=-]{16}|A[KSI]|eyJ|-----B"
PLAIN_WORD = r"[a-z]{1,15}\d{0,3}|[A-Z][a-z]{2,14}|[a-z\d]{0,5}"
# Normalising a path turns `://` into `:/`, which is otherwise common: `host:/path`, `/a:/b`.
URL_START = (
    r"(?<=\w)://|(?:(?<=http)|(?<=https)|(?<=ftp)|(?<=wss)|(?<=redis)|(?<=mongodb)"
    r"|(?<=postgres)|(?<=postgresql)|(?<=mysql)|(?<=amqp)):/"
)
URL_IN_TEXT = (
    rf"""({URL_START})((?:[^\s:/]*:(?!\d+(?:[\s/]|$))[^@]{{0,200}}@)?[^\s'"`<>]*)(?<![).,;])"""
)
CREDENTIALS = r"(?<=\w:/)(?:[^\s:/]*:.{1,200}|[^\s/]+)(?<!/)@|(?<![^\s/])[^\s:/]+:[^\s/]+@"
QUERY = r"\?[\w%.\[\]-]+=\S*"
HOST = r"(?:[\w.*\ue000-\ue7ff-]+|\[[\da-fA-F:.]+\])(?::(?:\d{1,5}|[*\ue000-\ue7ff]))?"
EVIDENT_HOST = r"(?:[\w.-]+\.[a-z]{2,}|localhost|\d+(?:\.\d+){3})(?::\d+)?"


@caching.by_text(1 << 14, short=MAX_TEXT)
def redact_text(text: str) -> str:
    """Make a path, a name or a reason fit to store."""
    text = text[:MAX_EXAMINED]
    if ":/" in text:
        text = pattern(URL_IN_TEXT).sub(lambda url: url[1] + redact_address(url[2]), text)
    if "@" in text:
        text = pattern(CREDENTIALS).sub(f"{HIDDEN}@", text)
    if "?" in text:
        text = pattern(QUERY).sub(f"?{HIDDEN}", text)
    text = hide_tokens(text)
    return text if len(text) <= MAX_TEXT else text[: MAX_TEXT - 1] + CUT


@caching.by_text(4096, short=MAX_TEXT)
def redact_host(host: str) -> str:
    """Give it before it is lower-cased, since some tokens are known by their capitals."""
    return redact_text(redact_text(host).lower())


def redact_address(address: str) -> str:
    """Of what follows a URL's scheme, keep the host and the port."""
    authority, rest = _split_authority(address)
    user, at, host = authority.rpartition("@")
    if "@" in rest and not pattern(EVIDENT_HOST).fullmatch(host):
        # A password can hold a slash.
        user, at, after = address.rpartition("@")
        host, rest = _split_authority(after)
    if host and not pattern(HOST).fullmatch(host):
        return HIDDEN
    if user not in ("", "git"):
        user = HIDDEN
    if rest[1:]:
        rest = rest[0] + HIDDEN
    return user + at + hide_tokens(host) + rest


def _split_authority(address: str) -> tuple[str, str]:
    authority = pattern("[/?#]").split(address, 1)[0]
    return authority, address[len(authority) :]


def hide_tokens(text: str) -> str:
    return pattern(TOKEN).sub(_hide_token, text) if pattern(TOKEN_START).search(text) else text


def _hide_token(found: re.Match[str]) -> str:
    """A name of plain words is kept, though it begins `pypi-`."""
    pieces = pattern("[._-]").split(found[0])
    if found["ordinary"] and all(map(pattern(PLAIN_WORD).fullmatch, pieces)):
        return found[0]
    return HIDDEN
