"""`observer hosts`."""

import csv
import io
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from typing import Any

import click

from observer import errors
from observer.agents import registry
from observer.agents.interface import Policies
from observer.allowlist.rows import (
    Row,
    doubts,
    host_rows,
    is_unobservable,
    together,
    ways,
    with_iso_times,
)
from observer.allowlist.team import Evidence, Team, measure
from observer.allowlist.thresholds import percent
from observer.allowlist.usage import Usage
from observer.cli.options import (
    Options,
    agent_of,
    agent_option,
    answer_any,
    history_options,
    json_option,
    request_of,
    show_json,
    since_init,
    warn_of,
)
from observer.grants.domains import is_host
from observer.grants.hosts import never_allow
from observer.terminal import WIDTH, clip, heading, paint, plural, printable, show, table, wrap
from observer.window import iso, local

SHOWN = 20
COLUMNS = (
    "host",
    "ports",
    "reached",
    "approved",
    "denied",
    "first",
    "last",
    "sessions",
    "projects",
    "command",
    "declared",
    "unresolved",
    "agent",
)


@click.command()
@history_options
@agent_option
@json_option
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV that is safe in a spreadsheet.")
@click.option("--plain", is_flag=True, help="Print one agent's reached hosts, one a line.")
def hosts(**options: Any) -> int:
    """List the hosts that sandboxed commands reached or were refused.

    The window is the time since `init`, or else 7d. Exits 2 when no command's hosts could be seen.

    \b
    Example:
      observer hosts --window 30d --csv
    """
    if options["as_json"] + options["as_csv"] + options["plain"] > 1:
        raise click.UsageError("give only one of --json, --csv and --plain")
    usages = answer_any(request_of(options, since_init, "tally"), partial(_measure, options))
    rows = (row for usage in usages for row in host_rows(usage))
    if options["as_json"]:
        show_json(together(usages) | {"hosts": map(with_iso_times, rows)})
    elif options["as_csv"]:
        show(_csv(rows, COLUMNS + ("machines",) * isinstance(usages[0], Team)))
    elif options["plain"]:
        show(row["host"] for row in rows if _is_listable(row))
    else:
        show(_tables(usages))
    warn_of(doubts(usages))
    return errors.UNOBSERVABLE if is_unobservable(usages) else errors.OK


def _measure(options: Options, snapshot: Evidence) -> list[Usage]:
    """A plain list goes into an allowlist, so it never mixes two agents' hosts."""
    agents = [agent_of(options, snapshot)]
    if not (options["agent"] or options["plain"]):
        agents = [registry.get(name) for name in snapshot.agents] or agents
    usages = [measure(snapshot, Policies(agent)) for agent in agents]
    return [usage for usage in usages if not usage.is_idle] or usages[:1]


def _is_listable(row: Row) -> bool:
    """Anyone may have written a bundle."""
    is_barred = "machines" in row and never_allow(row["host"])
    is_reached = row["reached"] > 0 and row["evidence"] == "recorded"
    return is_reached and is_host(row["host"]) and not is_barred


def _tables(usages: list[Usage]) -> Iterator[str]:
    for usage in usages:
        if len(usages) > 1:
            yield from heading(usage.policies.agent.words.title)
        yield from _table(usage)


def coverage_lines(usage: Usage) -> Iterator[str]:
    coverage, outside = usage.coverage, usage.outside
    if coverage.share is None:
        yield "Coverage: unknown"
    else:
        total = plural(coverage.total, "sandboxed command")
        yield f"Coverage: {percent(coverage.share)} of {total}"
    all_ways = ways(usage)
    for way in all_ways if len(all_ways) > 1 or coverage.share != 1 else ():
        name = f"{way['entrypoint'] or 'unknown entry point'}, {way['mode'] or 'unknown'} mode"
        yield from wrap(f"{name}: {percent(way['coverage'])} of {way['commands']:,}", "  ", "    ")
        if way["cure"]:
            yield from wrap(way["cure"], "    ")
    if outside.total:
        programs = f" ({', '.join(outside.commonest)})" if outside.programs else ""
        staying = f"; {outside.excluded:,} stay there by an exclusion" if outside.excluded else ""
        text = f"{plural(outside.total, 'command')}{programs}, whose hosts were not seen{staying}"
        yield from wrap(text, "Outside the sandbox: ", "  ")
    if isinstance(usage, Team):
        yield from _machine_lines(usage)


def _machine_lines(team: Team) -> Iterator[str]:
    """The worst first."""
    poor = sorted((m for m in team.machines if m.shortcomings), key=lambda m: m.coverage or 0)
    yield f"Machines: {len(team.machines):,}" + (
        f", {len(poor):,} not seen in full" if poor else ""
    )
    for machine in poor[:SHOWN]:
        share = "" if machine.coverage is None else f"{percent(machine.coverage)}, "
        yield from wrap(f"{machine.label}: {share}{'; '.join(machine.shortcomings)}", "  ", "    ")
    if len(poor) > SHOWN:
        yield f"  and {len(poor) - SHOWN:,} more: see --json"


def _csv(rows: Iterator[Row], columns: tuple[str, ...]) -> Iterator[str]:
    records = ([_cell(row[name]) for name in columns] for row in map(with_iso_times, rows))
    for cells in chain([columns], records):
        line = io.StringIO()
        # Quotes keep a cell whole in a spreadsheet that splits on semicolons.
        csv.writer(
            line, quoting=csv.QUOTE_MINIMAL if cells is columns else csv.QUOTE_NONNUMERIC
        ).writerow(cells)
        yield line.getvalue().rstrip("\r\n")


def _cell(value: Any) -> int | str:
    if isinstance(value, int):
        return value
    text = printable(" ".join(map(str, value)) if isinstance(value, list) else value or "")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _table(usage: Usage) -> Iterator[str]:
    uses = usage.uses.values()
    rare = [name for name in ("declared", "unresolved") if any(getattr(u, name) for u in uses)]
    counted = ("reached", "denied", *rare, *["machines"] * isinstance(usage, Team))
    header = ("HOST", "PORTS", *map(str.upper, counted))
    notes: list[str] = []

    def cells(row: Row) -> tuple[object, ...]:
        sample = f": {row['command']}" if row["command"] else ""
        notes.append(_note(f"  {_context(row)}{sample}"))
        return row["host"], ",".join(map(str, row["ports"])), *map(row.get, counted)

    if uses:
        lines = table(header, map(cells, host_rows(usage)))
        yield next(lines)
        yield from chain.from_iterable(zip(lines, notes, strict=True))
        yield ""
    elif not usage.unobservable:
        yield f"No hosts were seen {usage.window.phrase}."
    yield from coverage_lines(usage)
    if usage.coverage.share and not usage.coverage.sees_listed_hosts:
        yield "Where verdicts were not captured, hosts that a rule allowed are not counted."


@lru_cache(maxsize=1024)
def _note(text: str) -> str:
    return paint(clip(text, WIDTH), dim=True)


@lru_cache(maxsize=1024)
def _days(first: float, last: float) -> str:
    return " to ".join(dict.fromkeys(str(iso(end))[:10] for end in (first, last)))


def _context(row: Row) -> str:
    ends = row["first"], row["last"]
    # Bundles have UTC days, and no sessions or projects.
    if "machines" in row:
        return _days(*ends)
    when = " to ".join(dict.fromkeys(local(end, "%m-%d %H:%M") for end in ends))
    counts = (plural(len(row[f"{noun}s"]), noun) for noun in ("session", "project"))
    return ", ".join([when, *counts])
