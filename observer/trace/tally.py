"""Count refusals in bounded memory, and choose few enough to print."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable
from itertools import zip_longest

from msgspec.structs import replace

from collectors.paths import home_of, is_under
from collectors.traced import Refused, refusal_line

MAX_KEPT = 2000
# The client keeps only the ends of a long output.
MAX_LINES, MAX_CHARACTERS = 20, 3000
FOLD_FROM = 4
# Directories of a home that many tools share. Naming one would invite too wide a grant.
SHARED = ("", "/.cache", "/.config", "/.local", "/.local/share", "/.local/state")

Key = tuple[str, str, str | None]


class Tally:
    """`dropped` counts the calls that found no room."""

    def __init__(self, home: str, directory: str) -> None:
        self.dropped = 0
        self._home, self._directory = home, directory
        self._kept: dict[Key, Refused] = {}
        self._full: set[str] = set()
        self._sizes: dict[str, int] = defaultdict(int)

    def add(self, refused: Refused) -> None:
        """Each cause has room of its own, so that a flood of one cannot crowd out another."""
        if _key(refused) not in self._kept:
            if refused.cause in self._full:
                self.dropped += refused.count
                return
            self._sizes[refused.cause] += 1
        _merge(self._kept, refused)
        if self._sizes[refused.cause] > MAX_KEPT:
            size = sum(kept.cause == refused.cause for kept in self.folded())
            self._sizes[refused.cause] = size
            if size > MAX_KEPT // 2:
                self._full.add(refused.cause)

    def folded(self) -> list[Refused]:
        """Deepest first, so that each directory is the narrowest that will do."""
        deepest = max(((target or "").count("/") for _, _, target in self._kept), default=0)
        for depth in range(deepest, 1, -1):
            self._fold(depth)
        return list(self._kept.values())

    def _fold(self, depth: int) -> None:
        groups: dict[Key, list[Refused]] = defaultdict(list)
        for (kind, cause, target), refused in self._kept.items():
            if target and target.startswith("/"):
                target = "/".join(target.split("/")[: depth + 1])
            groups[kind, cause, target].append(refused)
        self._kept = {}
        for (_, _, directory), group in groups.items():
            fold = directory and len(group) >= FOLD_FROM and not self._is_wide(directory)
            for refused in group:
                _merge(self._kept, replace(refused, target=directory) if fold else refused)

    def _is_wide(self, directory: str) -> bool:
        if is_under(self._home, directory) or directory == self._directory:
            return True
        homes = (self._home, home_of(directory) or self._home)
        shared = {home + name for home in homes for name in SHARED}
        return directory in shared or posixpath.basename(directory) == ".git"


def _key(refused: Refused) -> Key:
    # With no target, only the program tells one from another.
    return refused.kind, refused.cause, refused.target or refused.process


def _merge(kept: dict[Key, Refused], refused: Refused) -> None:
    first = kept.get(_key(refused))
    kept[_key(refused)] = replace(first, count=first.count + refused.count) if first else refused


def shortlist(refusals: Iterable[Refused]) -> list[Refused]:
    """As many as fit, taking from each cause in turn."""
    by_cause = defaultdict(list)
    for refused in refusals:
        by_cause[refused.cause].append(refused)
    in_turn = [each for turn in zip_longest(*by_cause.values()) for each in turn if each]
    chosen: list[Refused] = []
    room = MAX_CHARACTERS
    for refused in in_turn:
        length = len(refusal_line(refused))
        if length <= room and len(chosen) < MAX_LINES:
            chosen.append(refused)
            room -= length
    return sorted(chosen, key=lambda refused: (refused.kind, refused.cause))
