"""Findings, and the merging of those that differ only in their entry."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from msgspec import Struct, structs, to_builtins

from observer.agents.lint import Severity

# A word that is a path, a host, a rule or a quotation, and so no part of the explanation.
DATUM = re.compile(r'"[^"]*"|`[^`]*`|(?<!\S)(?=\S*(?:[/~*(]|\.\w))\S+')
# It makes one text of several settings to paste.
Unite = Callable[[Sequence[str]], str]


class Instance(Struct, frozen=True):
    """What was found about one entry."""

    entry: str | None
    line: int | None
    message: str
    advice: str


class Finding(Struct, frozen=True):
    """`line`, `message` and `advice` are those of the first of its `entries`."""

    rule: str
    severity: Severity
    file: str | None
    line: int | None
    key: str | None
    message: str
    advice: str
    setting: str | None
    entries: tuple[Instance, ...]

    def as_json(self) -> dict[str, Any]:
        names = ("rule", "severity", "file", "line", "key", "message", "setting")
        return {name: getattr(self, name) for name in names} | {
            "fix": " ".join(filter(None, (self.advice, self.setting))),
            "entries": to_builtins(self.entries),
        }


def merge(findings: Iterable[Finding], unite: Unite) -> list[Finding]:
    groups: dict[object, list[Finding]] = {}
    for finding in dict.fromkeys(findings):
        groups.setdefault(_kind(finding), []).append(finding)
    return [_merged(group, unite) if group[1:] else group[0] for group in groups.values()]


def _kind(finding: Finding) -> object:
    """All that a finding says, less its entry and what is derived from that."""
    entry = finding.entries[0].entry
    if entry is None:
        return finding
    own = re.compile(rf"(?<![\w-]){re.escape(entry)}(?![\w-])")
    texts = (DATUM.sub("*", own.sub("*", text)) for text in (finding.message, finding.advice))
    return finding.rule, finding.severity, finding.file, finding.key, not finding.setting, *texts


def _merged(group: list[Finding], unite: Unite) -> Finding:
    first, entries = group[0], tuple(finding.entries[0] for finding in group)
    others = ", ".join(dict.fromkeys(str(instance.entry) for instance in entries[1:]))
    settings = [text for text in dict.fromkeys(f.setting for f in group) if text]
    return structs.replace(
        first,
        message=f"{first.message} Likewise: {others}.",
        setting=unite(settings) if settings else None,
        entries=entries,
    )
