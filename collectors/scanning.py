"""Look for several patterns in one pass, at nearly the speed of memory."""

from collections.abc import Iterable, Iterator

from pyperscan import Pattern, Scan, StreamDatabase

# The matches in this much text are held at a time.
AT_ONCE = 1 << 18


class Scanner:
    """It is quickest when the last bytes of each pattern are rare. Other threads run meanwhile."""

    def __init__(self, patterns: Iterable[bytes]) -> None:
        self._database = StreamDatabase(*map(Pattern, patterns))

    def finds(self, data: bytes | memoryview) -> bool:
        return self._database.build(None, lambda *_: Scan.Terminate).scan(data) == Scan.Terminate

    def matches(self, data: bytes) -> Iterator[tuple[int, int]]:
        """The number of each pattern that matches, and where the match ends."""
        found: list[tuple[int, int]] = []

        def note(_context: None, number: int, _start: int, end: int) -> Scan:
            found.append((number, end))
            return Scan.Continue

        stream = self._database.build(None, note)
        for start in range(0, len(data), AT_ONCE):
            stream.scan(memoryview(data)[start : start + AT_ONCE])
            yield from found
            found.clear()
