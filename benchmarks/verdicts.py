"""Questions about hosts, on a store of a million verdicts and on one of ten thousand."""

import os
import random
import time
from pathlib import Path

from benchmarks import inputs

PROXY = "[ERROR] console.error: [SandboxDebug]"
COMMANDS_A_SESSION, VERDICTS_A_COMMAND, HOSTS = 100, 10, 2000


def history(claude: Path, seed: int, verdicts: int) -> None:
    """Over 29 days. No two of a command's verdicts are for one host, so none are summed up."""
    dice, now = random.Random(seed), time.time()
    sessions = max(verdicts // (COMMANDS_A_SESSION * VERDICTS_A_COMMAND), 1)
    (claude / "debug").mkdir(exist_ok=True)
    for number in range(sessions):
        session = inputs.Session(
            dice, now - 900 - 29 * inputs.DAY * number / sessions, " " * 40_000
        )
        for _ in range(COMMANDS_A_SESSION):
            _command(session)
        transcript = f"projects/{session.cwd.replace('/', '-')}/{session.id}.jsonl"
        for name, lines in ((transcript, session.rows), (f"debug/{session.id}.txt", session.debug)):
            (claude / name).parent.mkdir(exist_ok=True)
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
