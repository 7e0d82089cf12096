"""Questions about hosts, on a store of a million verdicts and on one of ten thousand."""

import os
import random
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks import inputs
from benchmarks.harness import OBSERVER, Plan, Row

PROXY = "[ERROR] console.error: [SandboxDebug]"
FEW, MANY = 10_000, 1_000_000
QUESTIONS = (
    "hosts --window 30d",
    "propose --window 30d",
    "explain host host1.test",
    "explain write /opt",
)
COMMANDS_A_SESSION, VERDICTS_A_COMMAND, HOSTS = 100, 10, 2000


def history(claude: Path, seed: int, verdicts: int) -> None:
    """Over 29 days. No two of a command's verdicts are for one host, so none are summed up."""
    dice, now = random.Random(seed), time.time()
    sessions = max(verdicts // (COMMANDS_A_SESSION * VERDICTS_A_COMMAND), 1)
    (claude / "debug").mkdir(parents=True, exist_ok=True)
    for number in range(sessions):
        session = inputs.Session(
            dice, now - 900 - 29 * inputs.DAY * number / sessions, " " * 40_000
        )
        for _ in range(COMMANDS_A_SESSION):
            _command(session)
        transcript = f"projects/{session.cwd.replace('/', '-')}/{session.id}.jsonl"
        for name, lines in ((transcript, session.rows), (f"debug/{session.id}.txt", session.debug)):
            (claude / name).parent.mkdir(parents=True, exist_ok=True)
            (claude / name).write_text("".join(lines))
            os.utime(claude / name, (session.time, session.time))


def _command(session: inputs.Session) -> None:
    dice = session.dice
    call, given = f"toolu_{dice.getrandbits(96):x}", {"command": f"make t{dice.randrange(9999)}"}
    use = {"type": "tool_use", "id": call, "name": "Bash", "input": given}
    session.row("assistant", message={"content": [use]})
    session.log(f"[INFO] [Stall] tool_dispatch_start tool=Bash toolUseId={call} x=1")
    hosts: set[int] = set()
    while len(hosts) < VERDICTS_A_COMMAND:
        hosts.add(int(dice.paretovariate(0.7)) % HOSTS)
    for host in hosts:
        session.log(f"{PROXY} User allowed: host{host}.test:443")
    result = {"tool_use_id": call, "type": "tool_result", "content": ""}
    outcome = {"stdout": "", "stderr": "", "interrupted": False}
    fields = {"sandboxed": True, "sandboxViolations": []}
    session.row("user", message={"content": [result]}, toolUseResult=outcome, **fields)


def measure(plan: Plan) -> Iterator[Row]:
    """The first question makes the digests that the later ones read."""
    timings = []
    for count in (FEW, many := int(MANY * plan.scale)):
        plan.home.forget()
        shutil.rmtree(plan.home.claude)
        history(plan.home.claude, plan.seed, count)
        plan.home.once([OBSERVER, "report", "--window", "30d"])
        first = plan.home.once([OBSERVER, *QUESTIONS[0].split()])
        timings.append([first, *map(plan.observer, QUESTIONS)])
    works = (f"The first `{QUESTIONS[0]}`", *(f"`{question}`" for question in QUESTIONS))
    for work, few, ours in zip(works, *timings, strict=True):
        yield Row(f"{work}, {many:,} verdicts stored", f"with {FEW:,}", ours, few)
