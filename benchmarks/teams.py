"""Merge the bundles of 1,000 machines with 30 days each, beside jq summing their hosts.

python -m benchmarks.teams [MACHINES]
"""

import json
import random
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.harness import OBSERVER, Scratch
from observer.bundles.lines import VERSION, Day, Denial, Header, encode

DAYS, RUNS = 30, 3
# What each shape is called, the hosts of a day, and how many hosts a machine has to itself.
SHAPES = (("10 hosts a day", 10, 2), ("40 hosts a day", 40, 10), ("many hosts", 40, 50))
COMMON = [f"cdn{number}.vendor{number % 97}.example:443" for number in range(2000)]
# With `+=`, jq 1.6 copies the whole object for each host, and takes thirty times as long.
JQ = (
    "jq -nc 'reduce (inputs | .hosts // {} | (.listed, .unlisted) // {} | to_entries[]) as $host"
    " ({}; (.[$host.key] + $host.value) as $sum | setpath([$host.key]; $sum))' team/*.jsonl"
)


def bundle(number: int, daily: int, own: int) -> bytes:
    chance, now, name = random.Random(number), datetime.now(UTC), f"{number:016x}"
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


def check(scratch: Scratch) -> int:
    """Both must give the same sums. Returns how many hosts there are."""
    ours, theirs = (
        json.loads(subprocess.check_output(command, shell=True, env=scratch.env, cwd=scratch.path))
        for command in (f"'{OBSERVER}' hosts --json --from team", JQ)
    )
    sums = Counter({f"{row['host']}:443": row["reached"] for row in ours["hosts"]})
    if sums != Counter(theirs) or ours["reason"]:
        sys.exit(f"the sums differ from jq's: {ours['reason']}")
    return len(sums)


def main(machines: int) -> None:
    for title, daily, own in SHAPES:
        with tempfile.TemporaryDirectory() as directory:
            scratch, team = Scratch(Path(directory)), Path(directory, "team")
            team.mkdir()
            size = sum(
                (team / f"{number}.jsonl").write_bytes(bundle(number, daily, own))
                for number in range(machines)
            )
            print(f"{title}: {size / 1e6:.0f} MB, {check(scratch):,} hosts")
            jq = scratch.once(JQ)
            print(f"  jq       {jq.seconds:6.2f} s {jq.megabytes:4.0f} MB")
            for command in ("hosts", "propose", "report"):
                ours = scratch.time([OBSERVER, command, "--json", "--from", team], RUNS)
                speed = f"{jq.seconds / ours.seconds:.1f} times as fast"
                print(f"  {command:8} {ours.seconds:6.2f} s {ours.megabytes:4.0f} MB  {speed}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
