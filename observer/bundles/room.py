"""Keep one file from taking all of the memory, and so the team's answer."""

TOO_LARGE = "is too large to be read in full"
ROOM = 64 << 20
# Roughly the bytes that each takes in memory, with all that is later made of it.
MACHINE, DAY, HOST, ITEM = 3000, 1000, 700, 120


class Room:
    """What each file may still add. Those that asked for more are `full`."""

    def __init__(self) -> None:
        self._taken: dict[str, int] = {}
        self.full: set[str] = set()

    def take(self, file: str, size: int) -> bool:
        taken = self._taken.get(file, 0) + size
        if taken > ROOM:
            self.full.add(file)
            return False
        self._taken[file] = taken
        return True


def decoded(text: bytes) -> int:
    """What some lines take once they are read. Each count or field in them has a comma."""
    return 2 * len(text) + ITEM * text.count(b",") + DAY * text.count(b"\n")
