"""What a denial, a project and an agent are called, in the terminal and on the page."""

import posixpath
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from msgspec import Struct

from observer import locations
from observer.agents import registry
from observer.ingest.request import Request
from observer.report.build import Denial, Report
from observer.terminal import plural
from observer.window import local

NOUNS = {"network": "host", "socket": "socket", "mach": "service", "exec": "program"}
NAMED_IN_DETAIL = 10


class Line(Struct, frozen=True):
    """One denial, or the sum of several. `where` is the agent, machine and project.

    The `notes` that matter most come last.
    """

    count: int
    kind: str
    target: str
    notes: list[str]
    when: str
    where: list[str]


def some(names: Collection[str], noun: str, most: int = 2) -> str:
    """The names, or their number when they are many."""
    return ", ".join(sorted(names)) if len(names) <= most else plural(len(names), noun)


def first_of(names: Sequence[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def title_of(agent: str) -> str:
    return registry.get(agent).words.title


def utc(seconds: float, form: str = "%F") -> str:
    """A bundle has only days, and they are UTC's."""
    return time.strftime(form, time.gmtime(seconds))


def period(first: float, last: float) -> str:
    is_one_day = local(first, "%F") == local(last, "%F")
    start = local(first, "%F %H:%M")
    if start == local(last, "%F %H:%M"):
        return start
    return f"{start} to {local(last, '%H:%M' if is_one_day else '%F %H:%M')}"


class Labels:
    """An agent, a machine or a project is named on a line only where the report has several."""

    def __init__(self, report: Report, request: Request, is_read_now: bool) -> None:
        self._today = local(time.time(), "%F") if is_read_now else None
        self._is_local, self._has_days = not request.files, request.has_bundles
        self._has_agents = len(report.agents) > 1
        self._machines = {machine.name: machine for machine in report.machines}
        found = [project for denial in report.denials for project in denial.group.projects]
        commands = [*report.suspects.latest, *(item.command for item in report.outside)]
        found += [command.project for command in commands if command.project]
        self.projects = [project for project, _ in Counter(found).most_common()]
        # On a team, one project has a checkout in each member's home.
        shared = Counter(map(posixpath.basename, self.projects if self._is_local else ()))
        self._ambiguous = {name for name, count in shared.items() if count > 1}

    def moment(self, seconds: float) -> str:
        if not seconds:
            return ""
        if self._has_days:
            return utc(seconds, "%b %d")
        return local(seconds, "%H:%M" if local(seconds, "%F") == self._today else "%b %d %H:%M")

    def period(self, first: float, last: float) -> str:
        if self._has_days:
            return " to ".join(dict.fromkeys((utc(first), utc(last))))
        return period(first, last)

    def _sender(self, machine: str) -> str:
        """An id is random, so the file's name is what tells whose it is."""
        files = (name for name in self._machines[machine].files if name != "-")
        return posixpath.basename(next(files, machine))

    def path(self, path: str) -> str:
        return locations.abbreviate(path) if self._is_local and path.startswith("/") else path

    def project(self, path: str) -> str:
        name = posixpath.basename(path)
        return self.path(path) if not name or name in self._ambiguous else name

    def where(
        self, projects: Iterable[str], agent: str | None = None, machines: Collection[str] = ()
    ) -> list[str]:
        names = [
            title_of(agent) if agent and self._has_agents else "",
            some([*map(self._sender, machines)], "machine", 1) if len(self._machines) > 1 else "",
            some({*map(self.project, projects)}, "project") if len(self.projects) > 1 else "",
        ]
        return list(filter(None, names))

    def target(self, denial: Denial) -> str:
        group = denial.group
        if group.sample.kind in ("other", "setup"):
            return f"{group.operation or ''} {group.target or ''}".strip() or "(unknown)"
        if group.is_remainder and not group.target:
            return "further targets"
        return self.path(group.target or "(target unknown)")

    def line(self, denials: Sequence[Denial]) -> Line:
        groups = [denial.group for denial in denials]
        kind, targets = groups[0].sample.kind, sum(group.targets for group in groups)
        how_many = plural(targets, "path" if kind.startswith("file") else NOUNS.get(kind, "target"))
        notes = [
            some({name for group in groups if (name := group.process)}, "program"),
            how_many if len(groups) == 1 and targets > 1 else "",
            "inferred" if any(group.sample.evidence == "inferred" for group in groups) else "",
            *sorted({group.sample.attribution for group in groups} - {"session"}),
        ]
        projects = {project for group in groups for project in group.projects}
        machines = {machine for group in groups for machine in group.machines}
        return Line(
            sum(group.count for group in groups),
            kind,
            self.target(denials[0]) if len(groups) == 1 else how_many,
            list(filter(None, notes)),
            self.moment(max(group.last or 0 for group in groups)),
            self.where(projects, denials[0].agent, machines),
        )

    def machines(self, denial: Denial, most: int) -> str:
        return first_of(
            [self._machines[name].label for name in sorted(denial.group.machines)], most
        )

    def details(self, denial: Denial) -> list[tuple[str, str]]:
        group = denial.group
        facts = {
            "When": group.first and group.last and self.period(group.first, group.last),
            "Project": first_of([*map(self.path, group.projects)], NAMED_IN_DETAIL),
            "Machine": self.machines(denial, NAMED_IN_DETAIL),
            "Session": first_of([*group.sessions], NAMED_IN_DETAIL),
            "Operation": group.operation,
            "Reason": group.sample.reason,
            "Seen by": ", ".join(sorted(group.sources)),
        }
        return [(name, value) for name, value in facts.items() if value]
