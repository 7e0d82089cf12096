"""What state each source is in, and what the sources together could not see."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from collectors.records import Gap, Span, Unobservable
from collectors.source import Source
from collectors.spans import subtract
from observer import locations


class SourceStatus(Struct):
    """`source` is None for a saved file that could not be read."""

    source: Source | None
    state: Literal["observed", "unobservable", "absent"]
    blind: Unobservable | None = None
    gaps: list[Gap] = []

    @property
    def name(self) -> str:
        return self.source.name if self.source else "file"

    @property
    def is_agent(self) -> bool:
        return self.source is not None and self.source.role == "agent"

    @property
    def reason(self) -> str | None:
        return self.blind.reason if self.blind else None

    @property
    def remedy(self) -> str | None:
        return self.blind.remedy if self.blind else None


def statuses(
    chosen: Sequence[Source], blindness: Mapping[str, Unobservable | None]
) -> list[SourceStatus]:
    found = []
    for source in chosen:
        if blind := blindness[source.name]:
            remedy = _remedy(source, chosen, blindness)
            blind = Unobservable(blind.reason, remedy, blind.cause)
        found.append(SourceStatus(source, "unobservable" if blind else "observed", blind))
    return found


def _remedy(
    source: Source, chosen: Sequence[Source], blindness: Mapping[str, Unobservable | None]
) -> str:
    """Twins that are both blind give one remedy, since to mend either is enough."""
    pair = {name: blind for name, blind in blindness.items() if name in (source.name, source.twin)}
    remedies = [blind.remedy for blind in pair.values() if blind]
    if len(remedies) < len(pair):
        return f"nothing is needed, as {source.twin} has the same records; or {remedies[0]}"
    kept = ", ".join(f'"{other.name}"' for other in chosen if other.name not in pair)
    agents = [other for other in chosen if other.role == "agent"]
    if not kept or agents == [source]:
        return remedies[0]
    what = "it" if len(pair) == 1 else " and ".join(pair)
    place = locations.abbreviate(locations.config_file())
    return f"{remedies[0]}; or leave {what} out for good with sources = [{kept}] in {place}"


def shortcomings(statuses: Sequence[SourceStatus], with_gaps: bool = True) -> list[str]:
    """Why the sources together did not see everything. Empty means that they did."""
    found = []
    for status, gap in unseen(statuses):
        if gap is None:
            found.append(f"{status.name}: {status.reason}")
        elif with_gaps:
            found.append(f"{status.name} has a gap: {gap.reason}")
    return list(dict.fromkeys(found))


def unseen(statuses: Sequence[SourceStatus]) -> Iterator[tuple[SourceStatus, Gap | None]]:
    """Each gap that no twin makes up for, or with None, a source that is blind."""
    seeing = {status.name: status for status in statuses if status.state == "observed"}
    for status in statuses:
        twin = seeing.get(status.source.twin or "") if status.source else None
        if status.state == "unobservable" and not twin:
            yield status, None
        elif status.state != "absent":
            yield from ((status, gap) for gap in status.gaps if not (twin and _makes_up(twin, gap)))


def _makes_up(twin: SourceStatus, gap: Gap) -> bool:
    """Whether the twin has the records of a gap."""
    if gap.start is None or gap.end is None or gap.everywhere:
        return False
    whole = Span(gap.start, gap.end + 0.001)
    spans = [Span(g.start, g.end + 0.001) for g in twin.gaps if g.start is not None and g.end]
    return subtract(whole, sorted(spans)) == [whole]
