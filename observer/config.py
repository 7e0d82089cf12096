"""The optional config.toml."""

import re
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, Struct

from collectors.records import Kind
from observer import locations
from observer.agents import registry
from observer.errors import USAGE, Refusal

SOURCE_NAMES = (*registry.PACKAGES, "unified-log", "journald", "auditd")
AlertKind = Literal["alarm", "new-host", "sandbox-off"]
# With no place for a password or a query, since the endpoint is shown and logged.
ENDPOINT = (
    r"(?a)https?://(?:[\w-]{1,63}(?:\.[\w-]{1,63})*\.?|\[[\da-fA-F:.]+\])"
    r"(?::(\d{1,5}))?(?:/[\w.~%/-]*)?"
)


class Ignore(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Denials that match every given field are noise. The texts are regular expressions."""

    kind: Kind | None = None
    process: str | None = None
    operation: str | None = None
    target: str | None = None


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    sources: tuple[str, ...] | None = None
    tools: tuple[str, ...] = ()
    ignore: tuple[Ignore, ...] = ()
    retention_days: Annotated[int, Meta(ge=1, le=36500)] = 90
    max_store_mb: Annotated[int, Meta(ge=1)] = 1024
    tool_timeout: Annotated[float, Meta(gt=0, le=86400)] = 30.0
    log_denials: bool = False
    alert_desktop: bool = False
    alert_command: tuple[str, ...] = ()
    alert_on: tuple[AlertKind, ...] = get_args(AlertKind)
    otlp_endpoint: str | None = None
    otlp_headers_file: str | None = None
    otlp_ca_file: str | None = None
    otlp_commands: bool = False
    log_command: str = "/usr/bin/log"
    audit_log: str | None = None
    journal_dir: str | None = None


def load() -> Config:
    path = locations.config_file()
    if not path.exists():
        return Config()

    import tomllib

    try:
        config = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8-sig")), Config)
        for name in config.sources or ():
            if name not in SOURCE_NAMES:
                raise ValueError(f"`sources` has {name!r}, and takes {', '.join(SOURCE_NAMES)}")
        for rule in config.ignore:
            _check(rule)
        _check_command(config.alert_command)
        _check_otlp(config)
    except (OSError, ValueError, RecursionError) as error:
        raise Refusal(f"{path}: {error}".replace("$.", ""), USAGE) from error
    return config


def _check_command(words: tuple[str, ...]) -> None:
    if words and not words[0].startswith(("/", "~/")):
        raise ValueError("`alert_command` has to start with a program's whole path")
    if any("\0" in word for word in words):
        raise ValueError("`alert_command` cannot hold a NUL character")


def _check_otlp(config: Config) -> None:
    if config.otlp_endpoint is not None:
        match = re.fullmatch(ENDPOINT, config.otlp_endpoint)
        if not match or not 0 < int(match[1] or 80) < 65536:
            raise ValueError(
                "`otlp_endpoint` has to be a URL such as https://otel.example:4318, with no user"
                " or query: a token goes in `otlp_headers_file`"
            )
    for key in ("otlp_headers_file", "otlp_ca_file"):
        path = getattr(config, key)
        if path is not None and ("\0" in path or not path.startswith(("/", "~/"))):
            raise ValueError(f"`{key}` has to be a file's whole path")


def _check(rule: Ignore) -> None:
    if rule == Ignore():
        raise ValueError("an empty [[ignore]] would hide every denial")
    for key in ("process", "operation", "target"):
        try:
            re.compile(getattr(rule, key) or "")
        except re.error as error:
            raise ValueError(f"`ignore.{key}` is no regular expression: {error}") from error
