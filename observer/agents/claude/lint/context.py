"""What a lint rule is, and what it is given."""

import re
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, structs

from observer.agents.claude.files import MISSING, KeyPath, SettingsFile
from observer.agents.claude.model import Entry, Policies, Policy
from observer.agents.claude.shapes import Platform as Platform
from observer.allowlist.usage import Usage, measure
from observer.ingest.snapshot import Snapshot

Severity = Literal["error", "warning", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Problem(Struct, frozen=True):
    """`setting` is JSON to paste, and `severity` overrides the rule's."""

    at: Entry | None
    message: str
    fix: str
    setting: str | None = None
    severity: Severity | None = None


class Context:
    """`actual` is what the client enforces; `policy`, what it would once dropped files load."""

    def __init__(
        self,
        files: list[SettingsFile],
        project: Path,
        platform: Platform,
        version: str | None,
        snapshot: Snapshot | None,
    ) -> None:
        self.actual = Policy(files, project, platform)
        forgiven = (structs.replace(file, forgiven=True) for file in files)
        self.policy = Policy(forgiven, project, platform)
        self.files, self.project = self.policy.files, project
        self.platform, self.version, self.snapshot = platform, version, snapshot
        self.hook_failures: list[Problem] = []

    def older_than(self, version: str) -> bool:
        """An unknown client is taken to be a current one."""
        return bool(self.version) and _numbers(self.version or "") < _numbers(version)

    def newer_than(self, version: str) -> bool:
        return _numbers(self.version or "") > _numbers(version)

    def written(self, key: str) -> Iterator[Entry]:
        """The key in each file that has it, honoured or not."""
        for file in self.files:
            if (value := file.written(key)) is not MISSING:
                yield Entry(value, file, tuple(key.split(".")))

    @cached_property
    def usage(self) -> Usage | None:
        return measure(self.snapshot, Policies()) if self.snapshot else None


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


def at(file: SettingsFile, path: KeyPath = (), value: Any = None) -> Entry:
    return Entry(value, file, path)


Check = Callable[[Context], Iterator[Problem]]


class Rule(Struct, frozen=True):
    """On another `platform` than its own, a rule only informs."""

    id: str
    severity: Severity
    check: Check
    platform: Platform | None = None

    @property
    def summary(self) -> str:
        return " ".join((self.check.__doc__ or "").split())

    @property
    def subject(self) -> str:
        return self.check.__module__.rpartition(".")[2]


RULES: dict[str, Rule] = {}


def rule(id: str, severity: Severity, platform: Platform | None = None) -> Callable[[Check], Check]:
    """Register a check. Its docstring is its entry in docs/rules.md."""

    def register(check: Check) -> Check:
        RULES[id] = Rule(id, severity, check, platform)
        return check

    return register
