"""What each of these rules is given."""

import re
from collections.abc import Iterator
from typing import Any

from observer.agents.claude.model import Settings
from observer.agents.lint import Rules, Subject
from observer.agents.settings import (
    MISSING,
    Entry,
    KeyPath,
    SettingsFile,
)


class Context:
    """`policy` is what the client would enforce once dropped files load."""

    def __init__(self, subject: Subject) -> None:
        self.policy = Settings(subject.mended, subject.project, subject.platform)
        self.files, self.project = self.policy.files, subject.project
        self.platform, self.version = subject.platform, subject.version
        self.in_use, self.hook_failures = subject.in_use, subject.hook_failures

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


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d{1,9}", version)[:3]]


def at(file: SettingsFile, path: KeyPath = (), value: Any = None) -> Entry:
    return Entry(value, file, path)


RULES = Rules[Context]()
rule = RULES.rule
