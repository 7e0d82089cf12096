"""The report for a terminal."""

import shlex
import sys
from collections.abc import Iterator

from collectors.records import RETRY
from observer.agents import registry
from observer.diagnosis.case import BY_HAND
from observer.ingest.health import SourceStatus
from observer.report import suspects
from observer.report.build import Denial, Report
from observer.report.outside import Unsandboxed
from observer.terminal import WIDTH, clip, heading, json_lines, paint, plural, width, wrap
from observer.window import local

GROUPS_SHOWN, COMMANDS_SHOWN, GAPS_SHOWN = 40, 10, 3
COLOURS = {"ok": "green", "violations": "red", "unobservable": "yellow", "skipped": "yellow"}
INDENT = " " * 7


def headline(report: Report) -> str:
    status, when = report.status, report.window.phrase
    if status.name == "violations":
        least = "" if status.complete else "at least "
        return f"VIOLATIONS: {least}{plural(report.seen, 'denial')} {when}"
    if status.name == "ok":
        return f"OK: no denials seen {when}"
    if status.name == "skipped":
        return f"SKIPPED: {status.reason}"
    return f"UNOBSERVABLE: cannot say what was blocked {when}"


def next_step(report: Report) -> str | None:
    """For a report with nothing in it, what would give it something."""
    if report.status.name == "skipped" and report.commands["unsandboxed"]:
        return "`observer doctor` tells why, and `observer init` turns the sandbox on."
    agents = [source for source in report.sources if source.is_agent]
    if not agents or report.window.label == "all":
        return None
    if all(agent.blind and agent.blind.cause == "missing" for agent in agents):
        first = registry.get(agents[0].name)
        title, variable = first.words.title, first.profile().variable
        return (
            f"{title} has left no transcripts here (is {variable} set?)."
            " `observer demo` shows what you would get, and `observer init` turns the sandbox on."
        )
    if not (report.seen or any(report.commands.values()) or report.confined):
        return (
            "No Bash command ran in this window. Try a longer one (--window 7d), or see an example"
            " with `observer demo`."
        )
    return None


def as_text(report: Report) -> Iterator[str]:
    yield from _verdict(report)
    if report.denials:
        yield from heading("Denials")
        for denial in report.denials[:GROUPS_SHOWN]:
            yield from _denial(denial)
        if (more := len(report.denials) - GROUPS_SHOWN) > 0:
            yield f"  and {plural(more, 'more group')}: see --json, --html or `observer events`"
    if left_out := [f"{count:,} {name}" for name, count in report.left_out.items()]:
        yield ""
        yield f"Left out: {' and '.join(left_out)}. --all shows them."
    if report.suspects.total:
        yield from _suspects(report.suspects)
    if report.outside:
        yield from _outside(report)
    if report.sources:
        yield from heading("Sources")
        for source in report.sources:
            yield from source_lines(source)
    if step := next_step(report):
        yield ""
        yield from wrap(step)


def _verdict(report: Report) -> Iterator[str]:
    status = report.status
    for line in wrap(headline(report)):
        yield paint(line, COLOURS[status.name], bold=True)
    if status.reason and status.name != "skipped":
        yield from wrap(status.reason, "Cause: " if status.count is None else "Incomplete: ", "  ")
    if report.confined and status.name == "unobservable":
        yield "Run this in a terminal, outside the sandbox:"
        yield from wrap(shlex.join(["observer", *sys.argv[1:]]), "  ")
    if any(report.commands.values()):
        counts = ", ".join(f"{count:,} {name}" for name, count in report.commands.items() if count)
        yield f"Commands: {counts}"
    if report.note:
        yield from wrap(report.note, "Note: ", "  ")


def _denial(denial: Denial) -> Iterator[str]:
    group, remedy = denial.group, denial.remedy
    kind = group.sample.kind
    notes = [
        *([f"{group.targets:,} paths"] if group.targets > 1 else []),
        *([clip(group.process, 16)] if group.process else []),
        *(["inferred"] if group.sample.evidence == "inferred" else []),
        *([group.sample.attribution] if group.sample.attribution != "session" else []),
    ]
    lead = f"{'!' if remedy.alarm else ' '}{group.count:>5} {kind} "
    tail = f" ({', '.join(notes)})" if notes else ""
    target = group.target or "to an unknown target"
    if kind in ("other", "setup"):
        target = f"{group.operation or ''} {group.target or ''}".strip()
    target = clip(target, max(WIDTH - len(lead) - width(tail), 12), keep_end=True)
    yield paint(lead + target, "red" if remedy.alarm else None, bold=True) + paint(tail, dim=True)
    if group.command:
        yield f"{INDENT}$ {clip(group.command, WIDTH - len(INDENT) - 2)}"
    yield from wrap(remedy.text, INDENT)
    if remedy.fix:
        # A break would change the command, so one that is too long stays whole.
        yield paint(INDENT + remedy.fix.command, "cyan")
    if remedy.fix and remedy.setting:
        yield INDENT + BY_HAND
    if remedy.setting:
        yield from (paint(line, "cyan") for line in json_lines(remedy.setting, INDENT))


def _suspects(found: suspects.Suspects) -> Iterator[str]:
    yield from heading(f"Suspects: {plural(found.total, 'command')}")
    for command in found.latest[:COMMANDS_SHOWN]:
        yield f"  $ {clip(command.text or '(command unknown)', WIDTH - 4)}"
        yield from wrap(command.suspicion, "    ")
    if found.total > COMMANDS_SHOWN:
        yield f"  and {found.total - COMMANDS_SHOWN:,} more"
    yield from wrap(suspects.next_step(sys.platform), "  ")


def _outside(report: Report) -> Iterator[str]:
    total = report.commands["unsandboxed"]
    yield from heading(f"Outside the sandbox: {plural(total, 'command')}")
    for item in report.outside[:COMMANDS_SHOWN]:
        yield from _unsandboxed(item)
    if total > COMMANDS_SHOWN:
        yield f"  and {total - COMMANDS_SHOWN:,} more"
    if any(item.command.why == RETRY for item in report.outside):
        yield f"  To forbid such retries: {registry.get().words.forbid_retries}"


def _unsandboxed(item: Unsandboxed) -> Iterator[str]:
    command, denial = item.command, item.denial
    yield f"  $ {clip(command.text or '(command unknown)', WIDTH - 4)}"
    why: str = command.why or ""
    if denial:
        why = f"retried with {RETRY} after {denial.target or denial.kind} was denied"
    yield from wrap(why, "    ")


def source_lines(source: SourceStatus, detail: str = "") -> Iterator[str]:
    lead, rest = f"  {source.name:<12}", " " * 4
    if source.state == "absent":
        yield paint(f"{lead}absent", dim=True)
        return
    if source.source and source.state == "observed":
        yield f"{lead}observed{detail}"
        yield from wrap(f"cannot see {source.source.limits}", rest)
    else:
        yield paint(f"{lead}UNOBSERVABLE", "yellow")
        yield from wrap(source.reason, rest)
        yield from wrap(f"To fix it, {source.remedy}", rest)
    for gap in source.gaps[:GAPS_SHOWN]:
        since = f"{local(gap.start)} to " if gap.start else "until "
        when = f" ({since}{local(gap.end)})" if gap.end else ""
        yield from wrap(f"gap: {gap.reason}{when}", rest, rest + "  ")
    if len(source.gaps) > GAPS_SHOWN:
        yield f"{rest}and {plural(len(source.gaps) - GAPS_SHOWN, 'more gap')}"
