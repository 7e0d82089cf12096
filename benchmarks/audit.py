"""Time saved audit logs beside ausearch."""

import json
import random
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import OBSERVER, Plan, Row
from benchmarks.inputs import DAY, PID, WORDS

WINDOW = 600
EVENT_BYTES = 790
TOOLS = ["python3", "node", "git", "cargo", "uv", "go", "npm", "make", "cc1", "bash", "rustc"]
# The work, the size of the log in MB, whether it is in order, and whether there is a window.
ROWS = [
    ("10 minutes of a saved {:,.0f} MB audit.log", 1000, True, True),
    ("The same, with times out of order", 1000, False, True),
    ("All of a {:,.0f} MB audit.log", 200, True, False),
]


def records(dice: random.Random, denied: bool) -> list[tuple[str, str]]:
    """A write, a connection or an AppArmor refusal, with few values that another event has."""
    tool, pid, chance = dice.choice(TOOLS), PID + dice.randrange(90_000), dice.random()
    cwd = f"/home/dev/{dice.choice(WORDS)}{dice.randrange(40)}"
    directory = f"/home/dev/.cache/{tool}/{dice.choice(WORDS)}{dice.randrange(300)}"
    path = f"{directory}/{dice.getrandbits(40):x}.tmp"
    number, code, items = (42, -101, 0) if chance < 0.15 else (257, -30, 2)
    outcome = f"success=no exit={code}" if denied else f"success=yes exit={dice.randrange(3, 99)}"
    call = (
        f"arch=c000003e syscall={number} {outcome} a0=ffffff9c a1={dice.getrandbits(47):x} a2=80241"
        f" a3=1b6 items={items} ppid={pid - dice.randrange(1, 50)} pid={pid} auid=1000 uid=1000"
        " gid=1000 euid=1000 suid=1000 fsuid=1000 egid=1000 sgid=1000 fsgid=1000 tty=(none) ses=3"
        f' comm="{tool}" exe="/usr/bin/{tool}" subj=unconfined key="observer"'
    )
    title = ("PROCTITLE", f"proctitle={f'{tool} {path}'.encode().hex().upper()}")
    if not items:
        address = f"020001BB{dice.getrandbits(32):08X}{0:016}"
        return [("SYSCALL", call), ("SOCKADDR", f"saddr={address}"), title]
    if denied and chance > 0.9:
        refusal = (
            f'apparmor="DENIED" operation="open" class="file" profile="agent" name="{path}"'
            f' pid={pid} comm="{tool}" requested_mask="r" denied_mask="r" fsuid=1000 ouid=0'
        )
        return [("AVC", refusal), ("SYSCALL", call.replace("exit=-30", "exit=-13")), title]
    parent = f"inode={dice.getrandbits(22)} dev=fe:00 mode=040755 ouid=1000 ogid=1000 rdev=00:00"
    return [
        ("SYSCALL", call),
        ("CWD", f'cwd="{cwd}"'),
        ("PATH", f'item=0 name="{directory}/" {parent} nametype=PARENT cap_fp=0 cap_fi=0 cap_fe=0'),
        ("PATH", f'item=1 name="{path}" nametype=CREATE cap_fp=0 cap_fi=0 cap_fe=0'),
        title,
    ]


def times(dice: random.Random, count: int, end: float, in_order: bool) -> Iterator[float]:
    """A week. Out of order, its parts are shuffled and one event in 10,000 has any time."""
    parts = list(range(8))
    if not in_order:
        dice.shuffle(parts)
    for number in range(count):
        part, share = divmod(number * len(parts) / count, 1)
        place = (parts[int(part)] + share) / len(parts)
        if not in_order and dice.random() < 1e-4:
            place = 1 - dice.random() ** 3
        yield end - 7 * DAY * (1 - place)


def write_log(path: Path, seed: int, megabytes: float, end: float, in_order: bool) -> list[float]:
    """One event in twenty is a denial. Gives the times of those."""
    dice, denials = random.Random(seed), []
    with path.open("w") as file:
        moments = times(dice, int(megabytes * 1e6 / EVENT_BYTES), end, in_order)
        for serial, moment in enumerate(moments, 1):
            if denied := dice.random() < 0.05:
                denials.append(round(moment, 3))
            stamp = f"msg=audit({moment:.3f}:{serial}):"
            file.writelines(f"type={kind} {stamp} {body}\n" for kind, body in records(dice, denied))
    return denials


def saved(plan: Plan) -> Iterator[Row]:
    for work, size, in_order, windowed in ROWS:
        megabytes, end = size * plan.scale, int(time.time())
        denials = write_log(plan.home.path / "audit.log", plan.seed, megabytes, end, in_order)
        ours = "report --all --from audit.log"
        peer = "LC_ALL=C TZ=UTC ausearch -if audit.log --success no"
        if windowed:
            since = datetime.fromtimestamp(end - WINDOW, UTC)
            denials = [moment for moment in denials if moment >= end - WINDOW]
            ours += f" --since {since.isoformat()}"
            peer += f" -ts {since:%m/%d/%y %H:%M:%S}"
        else:
            peer += " -i"
        found = json.loads(plan.output(f"'{OBSERVER}' {ours} --json"))["count"]
        if found != len(denials):
            sys.exit(f"observer found {found} of {len(denials)} denials")
        yield Row(work.format(megabytes), "ausearch", plan.observer(ours), plan.peer(peer))


def live(plan: Plan) -> Iterator[Row]:
    log = plan.home.path / "audit" / "audit.log"
    inputs.audit_log(log, plan.seed, 1000 * plan.scale, 7)
    plan.home.configure(f'sources = ["auditd"]\naudit_log = "{log}"')
    since = time.strftime("%m/%d/%y %H:%M:%S", time.localtime(time.time() - 900))
    peer = plan.peer(f"LC_ALL=C ausearch -if {log} -ts {since} --success no > /dev/null")
    ours = plan.observer("report --all --window 15m", fresh=True)
    yield Row(
        f"The last 15 minutes of a live {1000 * plan.scale:,.0f} MB audit.log",
        "ausearch",
        ours,
        peer,
    )
