"""Copies of tools' config for sandboxed commands. Only what is known to be harmless is copied."""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

NPMRC = ".npmrc"
# Cargo takes the first that exists.
CARGO = (".cargo/config", ".cargo/config.toml")
SOURCES = (NPMRC, *CARGO)
HIDDEN = "hidden-by-observer"
# A source that cannot be copied gets this address, so that the tool fails and takes no other.
NOWHERE = f"https://{HIDDEN}.invalid/"

URL = re.compile(
    r"(?P<scheme>[a-z+]+://)(?:[^/]*@)?(?P<host>[\w.-]+|\[[\da-f:]+\])"
    r"(?P<port>:\d+)?(?P<path>/[^?#\s]*)?(?:[?#].*)?",
    re.IGNORECASE,
)
VARIABLE = re.compile(r"\$\{\w+\}")
# A part of a path that is made of short words and numbers is a name. Any other may be a token.
WORD = re.compile(r"[A-Za-z][a-z]+(?:[A-Z][a-z]{2,}){0,3}\d{0,4}|\d{1,9}")
LONGEST_NAME = 48

NPM_ADDRESS = re.compile(r"(?i)(?:@[\w.-]+:)?registry|[\w-]*(?:mirror|_site|dist-?url|cdnurl)")
NPM_KEYS = re.compile(
    r"access|audit-level|before|cafile|engine-strict|fetch-[a-z-]+|hoist-pattern|include|omit"
    r"|init[.-](?:author[.-](?:name|email)|license|version)|install-strategy|lockfile-version"
    r"|loglevel|maxsockets|min(?:imum)?-release-age(?:-exclude)?|network-concurrency|node-linker"
    r"|prefix|public-hoist-pattern|replace-registry-host|resolution-mode|save-prefix|script-shell"
    r"|tag|tag-version-prefix|ca"
)
NPM_SWITCH = re.compile(
    r"[a-z]{1,12}(?:-[a-z]{1,12})+|audit|color|fund|hoist|lockfile|offline|progress|provenance|save"
)
CARGO_TABLES = ("source", "registries")
CARGO_ADDRESSES = ("index", "registry", "git")
CARGO_PATHS = ("directory", "local-registry")
CARGO_NAMES = ("replace-with", "protocol", "branch", "tag", "rev")


def current() -> dict[str, bytes]:
    """Each copy by its file's name."""
    return {"npmrc": _npmrc().encode(errors="replace"), "config.toml": _cargo().encode()}


def read(name: str) -> str:
    """A file in the home directory. One that is not there is empty."""
    try:
        return (Path.home() / name).read_text(encoding="utf-8-sig", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return ""


def address(url: str) -> str:
    """A URL with no login, no query, and no part of its path that may be a token."""
    if VARIABLE.fullmatch(url):
        return url
    found = URL.fullmatch(url)
    # A password with a slash in it would pass for a host and a path.
    if not found or re.search(r"@[^/]*[.:]", found["path"] or ""):
        return NOWHERE
    parts = [part if _is_name(part) else HIDDEN for part in (found["path"] or "").split("/")]
    return f"{found['scheme']}{found['host']}{found['port'] or ''}{'/'.join(parts)}"


def _is_name(part: str) -> bool:
    return len(part) <= LONGEST_NAME and all(map(_is_word, re.split(r"[._~@-]|%20", part)))


def _is_word(word: str) -> bool:
    if len(word) <= 4:
        return word.isalnum() or not word
    return len(word) <= 15 and bool(WORD.fullmatch(word))


def npm_settings(text: str) -> Iterator[tuple[str, str]]:
    """The keys and values, as npm's ini parser reads them. Those in a section have no effect."""
    for line in map(str.strip, re.split(r"[\r\n]+", text)):
        if re.fullmatch(r"\[[^\]]*\]", line):
            return
        key, equals, value = line.partition("=")
        if line and not line.startswith(("#", ";")):
            yield _unquoted(key), _unquoted(value) if equals else "true"


def _unquoted(text: str) -> str:
    text = text.strip()
    if quoted := re.fullmatch(r"""(["'])(.*)\1""", text):
        return quoted[2]
    return re.split(r"[;#]", text)[0].strip()


def npm_value(key: str, value: str) -> str | None:
    """What the copy has for a setting, if it has it."""
    if NPM_ADDRESS.fullmatch(key):
        return address(value)
    is_switch = value in ("true", "false") and NPM_SWITCH.fullmatch(key)
    # pnpm drops a whole file that names a variable which is not set, as a token's is in here.
    is_plain = "${" not in value.replace("${HOME}", "") and "://" not in value
    return value if is_switch or (NPM_KEYS.fullmatch(key.removesuffix("[]")) and is_plain) else None


def user_npm_settings() -> list[tuple[str, str]]:
    try:
        return list(npm_settings(read(NPMRC)))
    except OSError:
        return [("registry", NOWHERE)]


def left_out(settings: list[tuple[str, str]]) -> str:
    """The keys that the copy lacks, apart from logins, whose very keys can hold a secret."""
    keys = (key for key, value in settings if value != "true" and npm_value(key, value) is None)
    return ", ".join(dict.fromkeys(key for key in keys if re.fullmatch(r"[a-z][a-z.-]*", key)))


def _npmrc() -> str:
    kept = ((key, npm_value(key, value)) for key, value in user_npm_settings())
    return "".join(f"{key}={_ini(value)}\n" for key, value in kept if value is not None)


def _ini(value: str) -> str:
    return f'"{value}"' if re.search(r"[;#]|\\n", value) else value


def _cargo() -> str:
    import tomllib

    try:
        config = tomllib.loads(next(filter(None, map(read, CARGO)), ""))
        return "".join(f"{key} = {_toml(value)}\n" for key, value in _cargo_sources(config))
    except (OSError, ValueError, AttributeError, TypeError):
        return "~/.cargo/config.toml could not be read, so this file is no TOML and cargo stops.\n"


def _toml(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _cargo_sources(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    if default := config.get("registry", {}).get("default"):
        yield "registry.default", default
    for table in CARGO_TABLES:
        for name, entry in config.get(table, {}).items():
            for key, value in entry.items():
                whole = f"{table}.{_toml(name)}.{key}"
                if key in CARGO_ADDRESSES:
                    yield whole, address(value)
                elif key in CARGO_PATHS:
                    yield whole, os.path.join(Path.home(), value)
                elif key in CARGO_NAMES:
                    yield whole, value
