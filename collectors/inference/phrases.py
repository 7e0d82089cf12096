"""Find which of many phrases a text has, in one pass over it."""

from collections.abc import Iterable
from functools import cached_property

from pyperscan import BlockDatabase, Flag, Pattern, Scan


class Phrases:
    def __init__(self, phrases: Iterable[str]) -> None:
        self._phrases = list(dict.fromkeys(phrases))

    @cached_property
    def _database(self) -> BlockDatabase:
        spelled = ("".join(rf"\x{byte:02x}" for byte in text.encode()) for text in self._phrases)
        return BlockDatabase(*(Pattern(text.encode(), Flag.SINGLEMATCH) for text in spelled))

    def found_in(self, text: str) -> list[str]:
        """Each once, in the order in which they were given."""
        numbers: list[int] = []
        # Each search has a scanner of its own, since threads cannot share one.
        self._database.build(numbers, _note).scan(text.encode("utf-8", "replace"))
        return [self._phrases[number] for number in sorted(numbers)] if numbers else []


def _note(numbers: list[int], number: int, _start: int, _end: int) -> Scan:
    numbers.append(number)
    return Scan.Continue
