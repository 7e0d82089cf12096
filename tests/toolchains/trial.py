"""Run the cases with the sandbox off and on, and set what observer says beside the truth."""

import json
from bisect import bisect_left
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tests.toolchains.cases import Case
from tests.toolchains.session import Result, new_lab, play

# A sandbox with no caches or variables of its own, so that it blocks much for the report to find.
BARE_SANDBOX = Path(__file__).with_name("bare_sandbox.json")
ASK = "observer report --json > ~/report.json; observer events --json > ~/events.jsonl"


@dataclass(frozen=True)
class Trial:
    case: Case
    outside: Result
    inside: Result
    events: list[dict]
    suspects: list[dict]

    @property
    def blocked(self):
        return self.outside.worked and not self.inside.worked


def run_trials(directory, cases):
    """A Trial for each case, and the report on the sandboxed session."""
    off, on = new_lab(directory / "off"), new_lab(directory / "on")
    on.put(".claude/settings.json", BARE_SANDBOX.read_text())
    with ThreadPoolExecutor() as pool:
        outside = pool.submit(play, off, cases)
        inside = play(on, cases, after=ASK)
    assert not any(result.sandboxed for result in outside.result())
    assert any(result.sandboxed for result in inside), on.read("stderr.txt")
    report = on.output("report.json")
    lines = (on.home / "events.jsonl").read_bytes().splitlines()
    times = [result.time for result in inside]
    events = by_command(map(json.loads, lines), times)
    suspects = by_command(report.get("suspects", []), times)
    columns = zip(cases, outside.result(), inside, events, suspects, strict=True)
    return [Trial(*row) for row in columns], report


def by_command(entries, ends):
    """Commands run one at a time, so an entry belongs to the first that ended at or after it."""
    groups = [[] for _ in ends]
    for entry in entries:
        groups[bisect_left(ends, datetime.fromisoformat(entry["time"]))].append(entry)
    return groups
