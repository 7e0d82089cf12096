"""The report for a terminal: one screen, or with `verbose` all of it."""

from collections.abc import Iterator

from observer.ingest.health import SourceStatus
from observer.report import text_blocks, unseen
from observer.report.steps import Step
from observer.report.text_lines import command_lines, setting_lines, stamp
from observer.report.view import MACHINE_COLUMNS, Listing, View
from observer.terminal import WIDTH, clip, heading, paint, plural, table, width, wrap

# Alarms and what could not be seen take the lines that they need, and denials what is left.
SCREEN, LEAST_FOR_DENIALS = 30, 10
REASONS_SHOWN = COMMANDS_SHOWN = 3
COLOURS = {"ok": "green", "violations": "red", "unobservable": "yellow", "skipped": "yellow"}


def as_text(view: View, verbose: bool = False) -> list[str]:
    lines = _lay_out(view, verbose)
    if len(lines) > SCREEN and view.report.denials and not verbose:
        return _lay_out(view, verbose, is_crowded=True)
    return lines


def _lay_out(view: View, verbose: bool, is_crowded: bool = False) -> list[str]:
    top = [*_verdict(view), *_alarms(view, verbose), *_unseen(view, verbose)]
    if view.blocks:
        top += heading("Denials")
    bottom = [
        *(_titles(view) if is_crowded else _listings(view, verbose)),
        *(_machines(view) if verbose else ()),
        *_sources(view, verbose),
        *(["", *step_lines(view.step)] if view.step else ()),
    ]
    if verbose:
        return [*top, *text_blocks.in_full(view, view.blocks), *bottom]
    room = max(SCREEN - len(top) - len(bottom), LEAST_FOR_DENIALS)
    return [*top, *text_blocks.fitted(view, room), *bottom]


def _verdict(view: View) -> Iterator[str]:
    yield from (paint(line, COLOURS.get(view.tone), bold=True) for line in wrap(view.headline))
    for name, value in view.facts:
        yield from wrap(value, f"{name}: ", "  ")


def _alarms(view: View, verbose: bool) -> Iterator[str]:
    if view.alarms:
        yield from heading("Alarms")
        yield from text_blocks.in_full(view, view.alarms, verbose)


def _unseen(view: View, verbose: bool) -> Iterator[str]:
    if view.unseen:
        yield from heading("Could not see")
    for item in view.unseen:
        shown = item.reasons if verbose else item.reasons[:REASONS_SHOWN]
        lines = [*wrap(f"{item.title}: {shown[0]}", "  ", "    ")]
        if len(shown) > 1:
            lines = [f"  {item.title}:", *(x for text in shown for x in wrap(text, "    - "))]
        yield from (paint(line, "yellow") for line in lines)
        if more := len(item.reasons) - len(shown):
            yield f"    and {more:,} more (--verbose)"
        if item.remedy:
            yield from wrap(item.remedy, "    ")


def step_lines(step: Step, lead: str = "Next: ") -> Iterator[str]:
    yield from wrap(step.text, lead, "  ")
    if step.command:
        yield from command_lines(step.command, "  ")
    if step.setting:
        yield from setting_lines(step.setting, "  ")


def _listings(view: View, verbose: bool) -> Iterator[str]:
    yield from _listing(view, view.suspects, verbose, with_advice=True)
    yield from _listing(view, view.outside, verbose, with_advice=verbose)


def _titles(view: View) -> Iterator[str]:
    """The listings' counts alone, but for the suspect that the next step is about."""
    counted = [listing for listing in (view.suspects, view.outside) if listing.total]
    if view.suspects.total and view.step in view.suspects.advice:
        yield from _listing(view, counted.pop(0), verbose=False, with_advice=False)
    if counted:
        yield ""
    yield from (paint(listing.title, bold=True) for listing in counted)


def _listing(view: View, listing: Listing, verbose: bool, with_advice: bool) -> Iterator[str]:
    if not listing.total:
        return
    most = 1 if view.report.denials else COMMANDS_SHOWN
    entries = listing.entries if verbose else listing.entries[:most]
    cut = f" ({len(entries)} shown)" if 0 < len(entries) < listing.total else ""
    yield from heading(listing.title + cut)
    for entry in entries:
        right = stamp(entry.when, entry.where)
        left = clip(f"  $ {entry.command}", WIDTH - width(right) - 2)
        yield left + " " * (WIDTH - width(left + right)) + paint(right, dim=True)
        yield from wrap(entry.why, "    ")
    for step in listing.advice if with_advice else ():
        if step != view.step:
            yield from step_lines(step, "  ")


def _machines(view: View) -> Iterator[str]:
    """What each could not see has been listed above."""
    if view.report.machines:
        yield from heading("Machines")
        yield from table([*map(str.upper, MACHINE_COLUMNS)], (cells for cells, _ in view.machines))


def _sources(view: View, verbose: bool) -> Iterator[str]:
    """With no denial to show, what they cannot see is what the reader needs to know."""
    report = view.report
    sources = [s for s in report.sources if s.state == "observed" or unseen.stand_in(s, report)]
    if verbose:
        sources += [source for source in report.sources if source.state == "absent"]
    if sources and (verbose or not report.denials):
        yield from heading("Sources")
        yield from (line for source in sources for line in _source(source))
        yield from wrap(view.left_out) if view.left_out else ()
    elif sources or view.left_out:
        names = [f"{s.name} (UNOBSERVABLE, not needed)" if s.blind else s.name for s in sources]
        read = f"Sources: {', '.join(names)}." if names else None
        said = (read, view.left_out, "--verbose shows more.")
        yield ""
        yield from (paint(line, dim=True) for line in wrap(" ".join(filter(None, said))))


def source_lines(source: SourceStatus, detail: str) -> Iterator[str]:
    """A source with its first gaps, where no report lists them."""
    yield from _source(source, detail)
    for gap in source.gaps[:REASONS_SHOWN]:
        yield from wrap(unseen.of_gap(gap), "    gap: ", "      ")
    if len(source.gaps) > REASONS_SHOWN:
        yield f"    and {plural(len(source.gaps) - REASONS_SHOWN, 'more gap')}"


def _source(source: SourceStatus, detail: str = "") -> Iterator[str]:
    lead, rest = f"  {source.name:<12}", " " * 4
    if source.state == "absent":
        yield paint(f"{lead}absent", dim=True)
    elif source.source and source.state == "observed":
        yield f"{lead}observed{detail}"
        yield from wrap(f"cannot see {source.source.limits}", rest)
    else:
        yield paint(f"{lead}UNOBSERVABLE", "yellow")
        yield from wrap(source.reason, rest)
        yield from wrap(f"To fix it, {source.remedy}", rest)
