"""Look for several patterns in one pass, at nearly the speed of memory."""

from collections.abc import Iterable

from pyperscan import BlockDatabase, Pattern, Scan


class Scanner:
    """It is quickest when the last bytes of each pattern are rare. Other threads run meanwhile."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        self._database = BlockDatabase(*map(Pattern, patterns))

    def finds(self, data: bytes | memoryview) -> bool:
        return self._database.build(None, lambda *_: Scan.Terminate).scan(data) == Scan.Terminate

    def matches(self, data: bytes) -> list[tuple[int, int]]:
        """The number of each pattern that matches, and where the match ends."""
        found: list[tuple[int, int]] = []

        def note(_context: None, number: int, _start: int, end: int) -> Scan:
            found.append((number, end))
            return Scan.Continue

        self._database.build(None, note).scan(data)
        return found
