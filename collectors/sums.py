"""Sum up a command's connections to one host, of which an install can make hundreds."""

from msgspec import Struct, structs

from collectors.records import LONGEST_SUM, Sighting

# Where the log does not name the call, a silence this long may lie between two commands.
QUIET = 0.05
MAX_OPEN = 1000


class Sums(Struct):
    """A sum has the key of its first verdict and only grows, so a second reading is harmless."""

    open: dict[str, Sighting] = {}
    owner: tuple[str | None, str | None] = (None, None)
    began: float = 0
    latest: float = 0

    def add(self, verdict: Sighting) -> Sighting:
        """The sum that an allowed verdict is now part of."""
        if self._starts_anew(verdict):
            self.open, self.owner, self.began = (
                {},
                (verdict.session, verdict.call),
                verdict.time or 0,
            )
        self.latest = verdict.time or 0
        name = f"{verdict.cause} {verdict.target}"
        if known := self.open.get(name):
            verdict = structs.replace(known, count=known.count + 1, last=verdict.time)
        self.open[name] = verdict
        return verdict

    def _starts_anew(self, verdict: Sighting) -> bool:
        time = verdict.time or 0
        if self.owner != (verdict.session, verdict.call) or len(self.open) > MAX_OPEN:
            return True
        if verdict.call is None and time - self.latest > QUIET:
            return True
        return not self.began <= time <= self.began + LONGEST_SUM
