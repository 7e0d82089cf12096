"""All the bundles of a question, given out one machine at a time so that memory stays small."""

import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from functools import partial
from typing import Self

import msgspec
from msgspec import Struct

from collectors.records import Span
from collectors.spans import joined, subtract
from observer.agents import registry
from observer.bundles import finding, overlap, room
from observer.bundles.lines import EVERY_SOURCE, Day, Gap, Header
from observer.bundles.reading import DAMAGED, Bundle, Reader
from observer.bundles.room import TOO_LARGE, Room
from observer.ingest.request import Request
from observer.terminal import printable

IN_MEMORY = 1 << 22
# Each gap of a machine is held against each of its exports. Past this many pairs, the gaps stay.
MOST_PAIRS = 10**6


class Filed(Struct, gc=False):
    """Where some of a machine's lines lie in the spool."""

    bundle: Bundle
    start: int
    size: int


class Sent(Struct):
    """What one machine sent, with nothing in it twice. Each line comes with the name of its file.

    `gaps` are the sources that it could not see in full, each with the cause. `without` gives
    the lines that there would be without one of its files.
    """

    machine: str
    files: list[str]
    agents: set[str]
    platform: str | None
    gaps: dict[str, str]
    lines: list[tuple[str, Day]]
    without: Callable[[str], list[tuple[str, Day]]]


class Pool:
    """`flaws` has what is wrong with each file. It and `fault` hold once the machines are read.

    `untimely` are the files whose bundles all lie outside the window.
    """

    _decode = msgspec.json.Decoder(Day).decode

    def __init__(self, request: Request) -> None:
        self.request, self._span = request, request.window.span
        found = finding.find(request.files)
        self.flaws, self.strays = found.flaws, found.strays
        self._spool = tempfile.SpooledTemporaryFile(IN_MEMORY)  # noqa: SIM115
        self._days: dict[str, list[Filed]] = defaultdict(list)
        self._bundles: dict[str, list[Bundle]] = defaultdict(list)
        self._gaps: dict[str, list[tuple[Bundle, Gap]]] = defaultdict(list)
        self._agents, self._machines_in = Counter[str | None](), Counter[str]()
        self.untimely: list[str] = []
        self._has_any, self._is_empty = False, True
        for name in found.files:
            self._read(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._spool.close()

    @property
    def agents(self) -> list[str]:
        return [name for name in registry.PACKAGES if name in self._agents]

    @property
    def shared_agents(self) -> list[str]:
        """Those that several files name. One file does not choose whose list the team gets."""
        return [name for name in self.agents if self._agents[name] > 1] or self.agents

    @property
    def shortcomings(self) -> list[str]:
        return [printable(f"{name} {flaw}") for name, flaw in sorted(self.flaws.items())]

    @property
    def fault(self) -> str | None:
        """Why there is nothing to answer from."""
        if not self._is_empty:
            return None
        if self.flaws:
            return "; ".join(self.shortcomings[:3])
        if self._has_any:
            return f"no bundle covers any time {self.request.window.phrase}"
        return printable(f"there is no bundle in {', '.join(self.request.files)}")

    def machines(self) -> Iterator[Sent]:
        for machine in sorted({*self._days, *self._bundles, *self._gaps}):
            bundles, filed = self._bundles.get(machine, []), self._days.get(machine, [])
            # Work that a joined file repeats is told by the machine's own file.
            filed.sort(key=lambda part: self._machines_in[part.bundle.file])
            headers = [bundle.header for bundle in bundles if bundle.header]
            lines, reported = self._lines(machine, filed), self._gaps.get(machine, [])
            later = bundles if len(bundles) * len(reported) <= MOST_PAIRS else []
            gaps = {
                gap.source: gap.cause
                for bundle, gap in reported
                if _is_open(gap, bundle, later, self._span)
            }
            if not (lines or bundles or reported):
                continue
            self._is_empty = False
            agents = {agent for header in headers for agent in header.profiles}
            agents.update(line.agent for _, line in lines if line.agent)
            files = {bundle.file for bundle in bundles} | {bundle.file for bundle, _ in reported}
            files.update(file for file, _ in lines)
            platform = headers[0].platform if headers else None
            without = partial(self._lines, machine, filed)
            yield Sent(machine, sorted(files), agents, platform, gaps, lines, without)

    def _read(self, name: str) -> None:
        reader = Reader(name)
        for bundle, machine, texts in reader.days():
            start = self._spool.tell()
            size = self._spool.write(b"\n".join(texts))
            self._days[machine].append(Filed(bundle, start, size))
        agents, self._machines_in[name] = reader.agents, len(reader.machines)
        for bundle in reader.bundles:
            self._has_any = True
            if bundle.header and self._overlaps(bundle.header):
                self._bundles[bundle.header.machine].append(bundle)
                agents.update(bundle.header.profiles)
            for gap in bundle.gaps:
                if self._overlaps(gap):
                    owner = bundle.header.machine if bundle.header else gap.machine
                    self._gaps[owner or ""].append((bundle, gap))
        self._agents.update(agents)
        if reader.bundles and all(
            b.header and not self._overlaps(b.header) for b in reader.bundles
        ):
            self.untimely.append(name)
        if reader.flaw:
            self.flaws[name] = reader.flaw

    def _overlaps(self, line: Header | Gap) -> bool:
        return line.start.timestamp() < self._span.end and line.end.timestamp() >= self._span.start

    def _lines(self, machine: str, filed: list[Filed], without: str = "") -> list[tuple[str, Day]]:
        """Those of the days that the window touches."""
        found, known, space = [], set[bytes](), Room()
        first, last = _day_of(self._span.start), _day_of(self._span.end - 0.001)
        is_small = sum(part.size for part in filed) * room.ITEM < room.ROOM
        for part in filed:
            header = part.bundle.header
            if part.bundle.file == without or (header and not self._overlaps(header)):
                continue
            self._spool.seek(part.start)
            new = self._spool.read(part.size).split(b"\n")
            if len(filed) > 1:
                # Most of a machine's exports repeat lines, which need not be read again.
                new = [text for text in dict.fromkeys(new) if text not in known]
            if not (is_small or space.take(part.bundle.file, room.decoded(b"\n".join(new)))):
                self.flaws.setdefault(part.bundle.file, TOO_LARGE)
                continue
            known.update(new if len(filed) > 1 else ())
            lines = self._sound(new, part.bundle, machine)
            found += [(part.bundle.file, line) for line in lines if first <= line.day <= last]
        overlap.trim_all([line for _, line in found])
        return found

    def _sound(self, texts: list[bytes], bundle: Bundle, machine: str) -> Iterator[Day]:
        first, last = bundle.possible_days()
        for text in texts:
            try:
                line = self._decode(text)
            except (ValueError, RecursionError):
                line = None
            if line and line.machine == machine and first <= line.day <= last:
                yield line
            else:
                self.flaws.setdefault(bundle.file, DAMAGED)


def _day_of(time: float) -> date:
    return datetime.fromtimestamp(time, UTC).date()


def _is_open(gap: Gap, bundle: Bundle, others: list[Bundle], window: Span) -> bool:
    """Whether some of it has not been looked into by a later export."""
    start, end = gap.start.timestamp(), gap.end.timestamp() + 1
    later = [other.header for other in others if _repeats(other, bundle, gap.source)]
    seen = [Span(h.start.timestamp(), h.end.timestamp() + 1) for h in later if h]
    return not seen or bool(subtract(Span(max(start, window.start), end), joined(seen)))


def _repeats(later: Bundle, bundle: Bundle, source: str) -> bool:
    """Whether it read the source anew, so that its own gaps say what is still missing."""
    new, old = later.header, bundle.header
    if not (new and old and later.is_whole and new.exported > old.exported):
        return False
    if new.part != old.part:
        return False
    if source == EVERY_SOURCE:
        return new.profiles == old.profiles and new.sources.keys() >= old.sources.keys()
    is_same = new.profiles.get(source) == old.profiles.get(source)
    return is_same and new.sources.get(source) == "observed"
