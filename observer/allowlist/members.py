"""How much each machine of a team did and saw."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from os.path import basename

from msgspec import Struct, field

from observer.agents import registry
from observer.allowlist.coverage import Coverage, Way
from observer.allowlist.outside import Outside
from observer.allowlist.thresholds import NEEDED_COVERAGE, percent
from observer.bundles.lines import EVERY_SOURCE, Day
from observer.bundles.pool import Sent
from observer.terminal import clip, plural, printable

NAMED, MOST_GAPS = 3, 10
# The counts of commands that are asked for once a machine has been sized up.
KEPT = ("suspects", "retried")


class Machine(Struct):
    """One whose bundles were read. `coverage` is the share of commands whose hosts were seen.

    `gaps` are the `shortcomings` that leave its denials in doubt too. `counts` are of its commands.
    """

    name: str
    days: int
    commands: int
    denials: int
    coverage: float | None
    shortcomings: list[str]
    files: list[str] = []
    gaps: list[str] = []
    counts: Counter[str] = field(default_factory=Counter)

    @property
    def label(self) -> str:
        """An id is random, so the file's name is what tells whose it is."""
        files = [printable(basename(name)) for name in self.files if name != "-"]
        return f"{self.name} ({files[0]})" if files else self.name

    def as_json(self) -> dict[str, object]:
        names = ("files", "days", "commands", "denials", "coverage", "shortcomings")
        return {"machine": self.name} | {name: getattr(self, name) for name in names}


def size_up(sent: Sent, agent: str | None = None) -> tuple[Machine, Coverage, Outside]:
    """For one agent's hosts, which no kernel's log adds to, or else for all that was sent."""
    lines = [line for _, line in sent.lines if agent in (None, line.agent)]
    counts, coverage, outside = _work(lines)
    gaps = [
        f"{source} {'has a gap' if cause == 'lost' else 'was blind'}"
        for source, cause in sorted(sent.gaps.items())
        if agent is None or source in (agent, EVERY_SOURCE)
    ][:MOST_GAPS]
    if agent is None:
        unknown = sorted(sent.agents - registry.PACKAGES.keys())[:NAMED]
        gaps += [f"the work of {clip(name, 20)} takes a newer observer" for name in unknown]
    hidden = list(_hidden_hosts(counts, coverage, outside))
    if coverage.share is None and any(line.hosts for line in lines):
        hidden.append("coverage is unknown")
    is_partly_hidden = coverage.commands["unseen"] or counts["listed_unseen"] or outside.at_risk
    if is_partly_hidden and len(sent.files) > 1 and not hidden:
        hidden += _without_busiest(sent, agent)
    machine = Machine(
        sent.machine,
        len({line.day for line in lines}),
        counts["sandboxed"] + counts["unsandboxed"] + counts["unknown"],
        sum(denial.count for line in lines for denial in line.denials or ()),
        coverage.share,
        [*gaps, *hidden],
        sent.files,
        gaps,
        Counter({name: counts[name] for name in KEPT}),
    )
    return machine, coverage, outside


def _work(lines: list[Day]) -> tuple[Counter[str], Coverage, Outside]:
    counts = total(line.commands for line in lines)
    programs = total(line.outside for line in lines if line.outside)
    outside = Outside(counts["unsandboxed"], min(counts["excluded"], counts["unsandboxed"]))
    outside.programs.update({clip(name[:64], 64): count for name, count in programs.items()})
    return counts, _coverage(lines, counts), outside


def work_in(lines: list[Day]) -> tuple[Coverage, Outside]:
    return _work(lines)[1:]


def _without_busiest(sent: Sent, agent: str | None) -> Iterator[str]:
    """Any file can take a machine's id, and claim so much work that the real work vanishes."""
    claims = Counter[str]()
    for file, line in sent.lines:
        if agent in (None, line.agent):
            claims[file] += sum(way.get("commands", 0) for way in line.coverage.values())
    rest = sent.without(claims.most_common(1)[0][0])
    found = _hidden_hosts(*_work([line for _, line in rest if agent in (None, line.agent)]))
    return (f"but for one file, {text}" for text in found)


def total(tables: Iterable[dict[str, int]]) -> Counter[str]:
    sums: dict[str, int] = {}
    for table in tables:
        for name, count in table.items():
            sums[name] = sums.get(name, 0) + count
    return Counter(sums)


def _coverage(lines: list[Day], counts: Counter[str]) -> Coverage:
    by_way = defaultdict(list)
    for line in lines:
        for name, table in line.coverage.items():
            by_way[name].append(table)
    coverage = Coverage()
    for name, tables in by_way.items():
        entrypoint, _, mode = printable(name[:64])[:64].partition("/")
        way, sums = Way(entrypoint or None, mode or None), total(tables)
        unseen = min(sums["unseen"], sums["commands"])
        if sums["commands"]:
            coverage.count(way, "unseen", unseen)
            coverage.count(way, "mode", sums["commands"] - unseen)
    if (unaccounted := counts["sandboxed"] + counts["unknown"] - coverage.total) > 0:
        coverage.count(Way(None, None), "unseen", unaccounted)
    coverage.commands["verdicts"] = min(counts["captured"], coverage.commands["mode"])
    coverage.commands["mode"] -= coverage.commands["verdicts"]
    coverage.ran = bool(coverage.total)
    return coverage


def _hidden_hosts(counts: Counter[str], coverage: Coverage, outside: Outside) -> Iterator[str]:
    """Each machine is held to these alone, so that no other's work makes up for it."""
    if coverage.share is not None and coverage.share < NEEDED_COVERAGE:
        yield f"coverage is under {percent(NEEDED_COVERAGE)}"
    if counts["listed_unseen"] > (1 - NEEDED_COVERAGE) * coverage.total:
        yield "the hosts that its own settings allow were not captured"
    if outside.obstacle(coverage.total):
        yield "many commands ran outside the sandbox"


def summarise(complaints: Iterable[tuple[Machine, Iterable[str]]]) -> list[str]:
    """Each complaint once, with the machines that have it."""
    having = defaultdict(list)
    for machine, texts in complaints:
        for text in texts:
            having[text].append(machine)
    return [f"{text} on {listing(machines)}" for text, machines in sorted(having.items())]


def listing(machines: list[Machine]) -> str:
    named = ", ".join(machine.label for machine in machines[:NAMED])
    more = f" and {len(machines) - NAMED:,} more" if len(machines) > NAMED else ""
    return f"{plural(len(machines), 'machine')}: {named}{more}"
