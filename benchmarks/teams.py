"""Merge the bundles of 1,000 machines with 30 days each, beside jq summing their hosts."""

import json
import random
import sys
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from benchmarks.harness import OBSERVER, Plan, Row
from observer.bundles.lines import VERSION, Day, Denial, Header, encode

DAYS, MACHINES = 30, 1000
# The hosts of a day, and how many hosts a machine has to itself.
SHAPES = ((10, 2), (40, 10), (40, 50))
COMMON = [f"cdn{number}.vendor{number % 97}.example:443" for number in range(2000)]
# With `+=`, jq 1.6 copies the whole object for each host, and takes thirty times as long.
JQ = (
    "jq -nc 'reduce (inputs | .hosts // {} | (.listed, .unlisted) // {} | to_entries[]) as $host"
    " ({}; (.[$host.key] + $host.value) as $sum | setpath([$host.key]; $sum))' team/*.jsonl"
)


def bundle(seed: int, number: int, daily: int, own: int) -> bytes:
    chance, now, name = random.Random(seed * MACHINES + number), datetime.now(UTC), f"{number:016x}"
    hosts = COMMON[:20] + chance.sample(COMMON[20:], 40)
    hosts += [f"service{n}.team{number}.example:443" for n in range(own)]
    days = []
    for ago in range(DAYS):
        counts = [(host, chance.randint(1, 200)) for host in chance.sample(hosts, daily)]
        refused, commands = chance.choice(COMMON), chance.randint(20, 400)
        day = Day((now - timedelta(ago)).date(), name, "claude", "9d04b1e6")
        day.commands = {"sandboxed": commands, "captured": commands}
        day.coverage = {"cli/default": {"commands": commands}}
        day.hosts = {"listed": dict(counts[:3]), "unlisted": dict(counts[3:])}
        day.hosts["refused"] = {refused: 1}
        day.denials = [
            Denial("network", "not-listed", 1, refused, "network-outbound", "curl"),
            Denial("file-write", "read-only", 3, "~/.cache/pip/…", "write", "pip", True),
        ]
        days.append(day)
    profiles = {"claude": "9d04b1e6"}
    header = Header(
        VERSION, name, now, now - timedelta(DAYS), now, {"claude": "observed"}, profiles
    )
    return b"".join(encode([header, *days]))


def check(plan: Plan) -> int:
    """Both must give the same sums. Returns how many hosts there are."""
    ours, theirs = (
        json.loads(plan.output(command))
        for command in (f"'{OBSERVER}' hosts --json --from team", JQ)
    )
    sums = Counter({f"{row['host']}:443": row["reached"] for row in ours["hosts"]})
    if sums != Counter(theirs) or ours["reason"]:
        sys.exit(f"the sums differ from jq's: {ours['reason']}")
    return len(sums)


def measure(plan: Plan) -> Iterator[Row]:
    team, machines = plan.home.path / "team", range(int(MACHINES * plan.scale))
    team.mkdir()
    for daily, own in SHAPES:
        files = {team / f"{number}.jsonl": number for number in machines}
        size = sum(file.write_bytes(bundle(plan.seed, n, daily, own)) for file, n in files.items())
        what = f"{len(machines):,} machines, {size / 1e6:.0f} MB, {check(plan):,} hosts"
        jq = plan.peer(JQ)
        for command in ("hosts", "propose", "report"):
            ours = plan.observer(f"{command} --json --from team")
            yield Row(f"`{command} --json`: {what}", "jq", ours, jq)
