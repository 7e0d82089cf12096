"""What is known of the command whose output is read."""

from dataclasses import dataclass
from functools import cached_property

from collectors import shell
from collectors.filepolicy import FilePolicy
from collectors.inference.platforms import Platform as Platform
from collectors.inference.platforms import platform_of as platform_of
from collectors.paths import absolute, home_of, is_under


@dataclass(frozen=True)
class Run:
    """`unset` has the variables that the sandbox takes away, for a caller that knows them."""

    command: str | None
    status: int
    directory: str | None
    project: str | None
    policy: FilePolicy | None
    platform: Platform = "linux"
    unset: frozenset[str] = frozenset()

    @property
    def failed(self) -> bool:
        return self.status != 0

    @cached_property
    def home(self) -> str | None:
        return home_of(self.project) or home_of(self.directory)

    @cached_property
    def parts(self) -> list[shell.Part]:
        return [part.unwrapped for part in shell.parse(self.command or "").parts]

    @cached_property
    def programs(self) -> frozenset[str]:
        return frozenset(part.program for part in self.parts)

    @cached_property
    def _words(self) -> frozenset[str]:
        return frozenset(word.strip("'\"") for word in (self.command or "").split())

    def names(self, word: str) -> bool:
        """Whether it is a word of the command, and none of its programs."""
        return word in self._words and word not in self.programs

    @cached_property
    def last_directory(self) -> str | None:
        directory = self.directory
        if "cd" not in (self.command or ""):
            return directory
        for words in (part.words for part in self.parts[:50] if part.program == "cd"):
            goal = words[-1].strip("'\"") if len(words) > 1 else "~"
            directory = absolute(self._expand(goal), directory)
        return directory

    def resolve(self, path: str) -> str:
        path = self._expand(path)
        return absolute(path, None if path.startswith("/") else self.last_directory)

    def _expand(self, path: str) -> str:
        first, slash, rest = path.partition("/")
        if self.home and first in ("~", "$HOME", "${HOME}"):
            return self.home + slash + rest
        return path

    def hides(self, path: str) -> bool:
        return bool(self.policy and self.policy.hides(path, self.project))

    def protects(self, path: str) -> bool:
        return bool(self.policy and self.policy.protects(path, self.project))

    def lets_write(self, path: str) -> bool:
        return bool(self.policy and self.policy.lets_write(path, self.project))

    def in_project(self, path: str) -> bool:
        return bool(self.project and is_under(path, self.project))
