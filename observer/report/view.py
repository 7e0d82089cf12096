"""What a report shows, and in which words. The terminal and the page only lay it out."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Struct

from collectors.records import RETRY, Command
from observer.agents import registry
from observer.allowlist.thresholds import percent
from observer.ingest.request import Request
from observer.report import blocks, steps, unseen
from observer.report.build import Report
from observer.report.labels import Labels, first_of, title_of
from observer.report.outside import Unsandboxed
from observer.terminal import plural

if TYPE_CHECKING:
    from observer.allowlist.members import Machine

PROJECTS_NAMED = 3
MACHINE_COLUMNS = ("Machine", "Days", "Commands", "Denials", "Coverage")


class Entry(Struct, frozen=True):
    """A command, and why it is listed."""

    command: str
    why: str
    when: str
    where: list[str]


class Listing(Struct, frozen=True):
    """`entries` are the latest of `total` commands."""

    title: str
    total: int
    entries: list[Entry]
    advice: list[steps.Step]


class View:
    """In one that `is_read_now`, today's times need no date."""

    def __init__(self, report: Report, request: Request, is_read_now: bool = False) -> None:
        self.report, self.request = report, request
        self.labels = Labels(report, request, is_read_now)
        gathered = blocks.gather(report.denials)
        self.alarms = [block for block in gathered if block.first.remedy.alarm]
        self.blocks = gathered[len(self.alarms) :]
        self.alarm_count = sum(len(block.denials) for block in self.alarms)
        self.unseen = unseen.of_report(report)
        self.step = steps.next_step(report, request, gathered, self.labels)
        self._is_background = bool(gathered) and all(
            block.topic in blocks.NOT_THE_AGENTS for block in gathered
        )

    @property
    def tone(self) -> str:
        """The status, except that rows which are not the agent's call for no alarm."""
        status = self.report.status
        if status.name == "violations" and self._is_background:
            return "background" if status.complete else "unobservable"
        return status.name

    @property
    def headline(self) -> str:
        status, when = self.report.status, self.report.window.phrase
        if status.name == "ok":
            return f"OK: no denials seen {when}"
        if status.name == "skipped":
            return f"SKIPPED: {status.reason}"
        alarms = f", {plural(self.alarm_count, 'alarm')}" if self.alarms else ""
        if status.name == "unobservable":
            return f"UNOBSERVABLE: cannot say what was blocked {when}{alarms}"
        word = "ONLY BACKGROUND" if self._is_background else "VIOLATIONS"
        least = "" if status.complete else "at least "
        return f"{word}: {least}{plural(self.report.seen, 'denial')} {when}{alarms}"

    @property
    def facts(self) -> list[tuple[str, str]]:
        report = self.report
        process = report.filters.process and f"--process {report.filters.process}"
        facts = {
            "Denied": self._when_and_where(),
            "Commands": "; ".join(self._commands()),
            "Machines": self._machines(),
            "Only": f"{report.scope} {process}".strip(),
            "Note": report.note,
        }
        return [(name, value) for name, value in facts.items() if value]

    @property
    def left_out(self) -> str | None:
        counts = [f"{count:,} {name}" for name, count in self.report.left_out.items()]
        return f"Left out: {' and '.join(counts)}. --all shows them." if counts else None

    @property
    def suspects(self) -> Listing:
        found = self.report.suspects
        entries = [
            self._entry(command, command.suspicion or "", found.agents[command.session])
            for command in found.latest
        ]
        title = f"Suspects: {plural(found.total, 'command')} that the sandbox may have broken"
        return Listing(title, found.total, entries, [steps.settling(self.request)])

    @property
    def outside(self) -> Listing:
        report = self.report
        total = report.commands["unsandboxed"]
        entries = [self._entry(i.command, self._why_outside(i), i.agent) for i in report.outside]
        retried = {item.agent for item in report.outside if item.command.why == RETRY}
        advice = []
        for name in filter(retried.__contains__, report.agents):
            whose = f"{title_of(name)}'s" if len(report.agents) > 1 else "such"
            if setting := registry.get(name).words.forbid_retries:
                advice.append(steps.Step(f"To forbid {whose} retries:", setting=setting))
        return Listing(f"Outside the sandbox: {plural(total, 'command')}", total, entries, advice)

    @property
    def machines(self) -> list[tuple[tuple[str, ...], list[str]]]:
        """Cells and shortcomings. First those with shortcomings, then those with most denials."""
        ranked = sorted(
            self.report.machines, key=lambda m: (not m.shortcomings, -m.denials, m.name)
        )
        return [(_machine_row(machine), machine.shortcomings) for machine in ranked]

    def _entry(self, command: Command, why: str, agent: str | None) -> Entry:
        where = self.labels.where(filter(None, [command.project]), agent)
        return Entry(
            command.text or "(command unknown)", why, self.labels.moment(command.start), where
        )

    def _why_outside(self, item: Unsandboxed) -> str:
        if denial := item.denial:
            return f"retried after {self.labels.path(denial.target or denial.kind)} was denied"
        why: str = item.command.why or ""
        return registry.get(item.agent or registry.DEFAULT).words.escapes.get(why, why)

    def _when_and_where(self) -> str:
        groups, labels = [denial.group for denial in self.report.denials], self.labels
        times = [time for group in groups for time in (group.first, group.last) if time]
        denied_in = {project for group in groups for project in group.projects}
        name = labels.path if len(labels.projects) == 1 else labels.project
        names = [name(project) for project in labels.projects if project in denied_in]
        parts = [labels.period(min(times), max(times))] if times else []
        if names:
            parts.append(f"in {first_of([*dict.fromkeys(names)], PROJECTS_NAMED)}")
        return ", ".join(parts)

    def _commands(self) -> Iterator[str]:
        """No count is given as 0, since that may be for want of a look."""
        agents = self.report.agents
        for name, counts in agents.items():
            if ways := ", ".join(f"{count:,} {way}" for way, count in counts.items() if count):
                yield f"{title_of(name)} {ways}" if len(agents) > 1 else ways

    def _machines(self) -> str:
        machines = self.report.machines
        if len(machines) < 2:
            return "".join(machine.label for machine in machines)
        text = f"{len(machines):,}, of which {sum(bool(m.denials) for m in machines):,} had denials"
        partial = sum(bool(machine.shortcomings) for machine in machines)
        return f"{text} and {partial:,} could not see everything" if partial else text


def _machine_row(machine: "Machine") -> tuple[str, ...]:
    denials = f"{machine.denials:,}"
    if machine.gaps:
        denials = f"at least {denials}" if machine.denials else "unknown"
    coverage = "unknown" if machine.coverage is None else percent(machine.coverage)
    return machine.label, f"{machine.days:,}", f"{machine.commands:,}", denials, coverage
