"""Time the `codex` source beside jq."""

import json
import os
import random
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import calls
from benchmarks.harness import Plan, Row
from benchmarks.inputs import DAY, USUAL, stamp

JQ = (
    "jq -c '.payload.item | select(.exit_code == -1) | .command'"
    " .codex/sessions/*/*/*/*.jsonl > /dev/null"
)
BLOCKED = '\nNetwork access to "{}" was blocked: domain is not on the allowlist.'
PREFIXES = [["git", "push"], ["docker", "compose"], ["gh", "pr"]]
TOKENS = dict.fromkeys(("input", "cached_input", "output", "reasoning_output", "total"), 12345)


class Rollout:
    """One thread in code mode. Rows have the sizes that Codex 0.177.4 gives them."""

    def __init__(self, dice: random.Random, start: float, prose: str) -> None:
        self.dice, self.time, self.prose = dice, start, prose
        self.id, self.cwd = self.uuid(), f"/home/dev/project{dice.randrange(12)}"
        self.rows: list[str] = []
        meta = {"id": self.id, "cwd": self.cwd, "originator": "codex-tui", "cli_version": "0.177.4"}
        self.row("session_meta", **meta, base_instructions={"text": self.text(20_000)})
        self.row("response_item", type="additional_tools", tools=[self.text(25_000)])
        self.row("world_state", state={"permissions": {"approved_command_prefixes": PREFIXES}})

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.dice.getrandbits(128)))

    def text(self, size: float) -> str:
        start = self.dice.randrange(len(self.prose) - 30_000)
        return self.prose[start : start + min(int(size), 30_000)]

    def row(self, kind: str, **payload: Any) -> None:
        self.time += self.dice.uniform(0.1, 1.5)
        row = {"timestamp": stamp(self.time), "ordinal": len(self.rows), "type": kind}
        if kind == "response_item":
            payload["internal_chat_message_metadata_passthrough"] = {"turn_id": self.uuid()}
        self.rows.append(json.dumps(row | {"payload": payload}, separators=(",", ":")) + "\n")

    def turn(self) -> None:
        entries = [{"path": {"type": "path", "path": self.cwd}, "access": "write"}]
        profile = {"type": "managed", "file_system": {"entries": entries}, "network": "enabled"}
        self.row("event_msg", type="task_started")
        self.row("turn_context", cwd=self.cwd, approval_policy="never", permission_profile=profile)
        self.row("response_item", type="message", role="user", content=[{"text": self.text(300)}])

    def command(self) -> None:
        """One in a hundred is denied a write and has no item. A fifth of downloads are refused."""
        dice, call = self.dice, f"call_{self.dice.getrandbits(96):x}"
        host, size = f"host{dice.randrange(150)}.test", dice.lognormvariate(0, 1.2) * 850
        script = self.text(dice.expovariate(1 / USUAL.script))
        command = calls.fill(dice, dice.choice(calls.COMMANDS), host=host, script=script)
        output, status = calls.listing(dice, size) if dice.random() < 0.5 else self.text(size), 0
        chance = dice.random()
        if chance < 0.01:
            output, status = f"mkdir: cannot create '/home/dev/{host}': Read-only file system", 1
        elif chance < USUAL.failing:
            output, status = f"{output}\n{calls.fill(dice, dice.choice(calls.FAILURES))}", 1
        elif "curl" in command and chance > 0.8:
            output, status = BLOCKED.format(host), -1
        self.row("response_item", type="reasoning", encrypted_content=dice.randbytes(600).hex())
        source = f"text(await tools.exec_command({{cmd: {json.dumps(command)}}}));"
        self.row("response_item", type="custom_tool_call", call_id=call, name="exec", input=source)
        self.row("token_usage_record", thread_id=self.id, usage=TOKENS)
        if chance >= 0.01:
            item = {"type": "CommandExecution", "id": f"exec-{self.uuid()}", "process_id": "1"}
            ran = {"command": ["/bin/bash", "-lc", command], "cwd": f"file://{self.cwd}"}
            ended = {"parsed_cmd": [command], "aggregated_output": output, "exit_code": status}
            self.row("event_msg", type="item_completed", item=item | ran | ended)
        result = json.dumps({"chunk_id": "0a1b2c", "exit_code": status, "output": output})
        parts = [{"text": "Script completed\nWall time 0.1 seconds\nOutput:\n"}, {"text": result}]
        self.row("response_item", type="custom_tool_call_output", call_id=call, output=parts)
        self.row("event_msg", type="token_count", info={"total": TOKENS, "last": TOKENS})


def history(codex: Path, seed: int, threads: int, commands: int = 50) -> None:
    """Threads spread evenly over 29 days, each with about so many commands."""
    dice, now = random.Random(seed), time.time()
    prose = "".join(path.read_text() for path in sorted(Path(json.__file__).parent.glob("*.py")))
    for number in range(threads):
        rollout = Rollout(dice, now - 20 * commands - 29 * DAY * number / threads, prose)
        for step in range(dice.randint(commands // 6, commands * 11 // 6)):
            if step % 8 == 0:
                rollout.turn()
            rollout.command()
        day = time.strftime("%Y/%m/%d", time.gmtime(rollout.time))
        path = codex / "sessions" / day / f"rollout-{rollout.id}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(rollout.rows))
        os.utime(path, (rollout.time, rollout.time))


def rollouts(plan: Plan) -> Iterator[Row]:
    codex = plan.home.path / ".codex"
    history(codex, plan.seed, int(500 * plan.scale))
    plan.home.configure('sources = ["codex"]')
    size = sum(path.stat().st_size for path in codex.rglob("*.jsonl")) / 1e6
    jq = plan.peer(JQ)
    first = plan.observer("report --window 30d", fresh=True)
    yield Row(f"First `report --window 30d`, {size:.0f} MB of rollouts", "jq", first, jq)
    yield Row("The same report again", "jq", plan.observer("report --window 30d"), jq)
    recent = plan.observer("report --window 15m", fresh=True)
    yield Row("First `report --window 15m`", "jq", recent, jq)
