"""What a lint rule is, and what `doctor` needs of an agent's."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from msgspec import Struct, structs

from observer.agents.settings import Entry, Platform, SettingsFile

Given = TypeVar("Given")
Check = Callable[[Given], Iterator["Problem"]]
Severity = Literal["error", "warning", "info"]

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "info")


class Problem(Struct, frozen=True):
    """`setting` is text to paste, and `severity` overrides the rule's."""

    at: Entry | None
    message: str
    fix: str
    setting: str | None = None
    severity: Severity | None = None


class Rule(Struct, frozen=True):
    """On another `platform` than its own, a rule only informs."""

    id: str
    severity: Severity
    check: Check[Any]
    platform: Platform | None = None

    @property
    def summary(self) -> str:
        return " ".join((self.check.__doc__ or "").split())

    @property
    def subject(self) -> str:
        return self.check.__module__.rpartition(".")[2]


class Rules(dict[str, Rule], Generic[Given]):
    def rule(
        self, id: str, severity: Severity, platform: Platform | None = None
    ) -> Callable[[Check[Given]], Check[Given]]:
        """Register a check. Its docstring is its entry in docs/rules.md."""

        def register(check: Check[Given]) -> Check[Given]:
            self[id] = Rule(id, severity, check, platform)
            return check

        return register

    def problems(self, given: Given) -> Iterator[tuple[Rule, Problem]]:
        return ((rule, problem) for rule in self.values() for problem in rule.check(given))


class Subject(Struct, frozen=True):
    """The settings to examine. They are `in_use` on this machine, unless a file was named."""

    files: list[SettingsFile]
    project: Path
    platform: Platform
    version: str | None = None
    in_use: bool = False
    hook_failures: list[Problem] = []

    @property
    def mended(self) -> list[SettingsFile]:
        """The files as they would be read once their faults are mended."""
        return [structs.replace(file, forgiven=True) for file in self.files]


class Linter(Struct, frozen=True):
    """`hooks` describes what `rehearse` would run. `limits` say what the rules cannot see.

    `network` says what becomes of a host, and `label` what to call a list with entries of one key.
    """

    rules: dict[str, Rule]
    problems: Callable[[Subject], Iterator[tuple[Rule, Problem]]]
    hooks: Callable[[Subject], list[str]]
    rehearse: Callable[[Subject], Iterator[Problem]]
    lists: Callable[[Subject], dict[str, list[Entry]]]
    helpers: Callable[[Subject], dict[str, str | None]]
    limits: tuple[str, ...]
    network: Callable[[Subject], str]
    label: Callable[[str, str], str] = lambda name, key: name
