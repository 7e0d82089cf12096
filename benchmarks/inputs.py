"""Generate seeded inputs in the shapes and proportions of real ones."""

import json
import os
import random
import time
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from benchmarks import calls

DAY = 86400
# Above any real pid, so that attribution looks at no process.
PID = 5_000_000
WORDS = ["app", "core", "utils", "models", "views", "api", "client", "server", "config", "index"]
USAGE = {
    "input_tokens": 4,
    "cache_creation_input_tokens": 812,
    "cache_read_input_tokens": 51234,
    "output_tokens": 93,
    "server_tool_use": {"web_search_requests": 0, "web_fetch_requests": 0},
    "cache_creation": {"ephemeral_1h_input_tokens": 0, "ephemeral_5m_input_tokens": 812},
    "service_tier": "standard",
}
POLICY = {
    "read": {"denyOnly": [f"/home/dev/.secret{n}" for n in range(21)], "allowWithinDeny": []},
    "write": {
        "allowOnly": [".", "$TMPDIR"],
        "denyWithinAllow": [f"/home/dev/.claude/protected{n}" for n in range(50)],
    },
}


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


@dataclass(frozen=True)
class Shape:
    """The mean `calls` of a session, the share of commands that fail, and a script's mean size."""

    calls: int = 60
    failing: float = 0.08
    script: int = 600


USUAL = Shape()


class Session:
    """One transcript, and the debug log of its proxy."""

    def __init__(self, dice: random.Random, start: float, prose: str) -> None:
        self.dice, self.time, self.prose = dice, start, prose
        self.id, self.cwd = self.uuid(), f"/home/dev/project{dice.randrange(12)}"
        self.rows: list[str] = []
        self.debug: list[str] = []
        self.row("user", message={"content": self.text(300)}, permissionMode="bypassPermissions")
        content = f"{self.text(6000)}\nFilesystem: {json.dumps(POLICY)}"
        self.row("attachment", attachment={"type": "sandbox_instructions", "content": content})

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.dice.getrandbits(128)))

    def text(self, size: float) -> str:
        start = self.dice.randrange(len(self.prose) - 30_000)
        return self.prose[start : start + min(int(size), 30_000)]

    def row(self, kind: str, **fields: Any) -> None:
        self.time += self.dice.uniform(0.2, 4)
        row = {"parentUuid": self.uuid(), "isSidechain": False, "type": kind, **fields}
        row |= {"uuid": self.uuid(), "timestamp": stamp(self.time), "userType": "external"}
        row |= {"entrypoint": "cli", "cwd": self.cwd, "sessionId": self.id, "version": "2.1.358"}
        self.rows.append(json.dumps(row, separators=(",", ":")) + "\n")

    def log(self, text: str) -> None:
        self.debug.append(f"{stamp(self.time + 0.001 * (len(self.debug) % 100))} {text}\n")

    def turn(self, output_size: float, shape: Shape = USUAL) -> None:
        """Four tool calls in ten are Bash. Of those, 10% use the network and 3% are denied."""
        dice, call = self.dice, f"toolu_{self.dice.getrandbits(96):x}"
        bash, size = dice.random() < 0.4, dice.lognormvariate(0, 1.2) * output_size
        output = calls.listing(dice, size) if bash and dice.random() < 0.5 else self.text(size)
        host = f"host{int(dice.paretovariate(0.7)) % 150}.test"
        script = self.text(dice.expovariate(1 / shape.script))
        command = calls.fill(dice, dice.choice(calls.COMMANDS), host=host, script=script)
        given = {"command": command, "description": self.text(40)} if bash else {"file_path": "/a"}
        use = {"type": "tool_use", "id": call, "name": "Bash" if bash else "Read", "input": given}
        message = {"id": f"msg_{call}", "role": "assistant", "model": "m", "usage": USAGE}
        if dice.random() < 0.5:
            said = {"type": "text", "text": self.text(400)}
            self.row("assistant", message=message | {"content": [said]})
        self.row("assistant", message=message | {"content": [use]})
        fields: dict[str, Any] = {}
        failed = bash and dice.random() < shape.failing
        if failed:
            output = f"Exit code 1\n{output}\n{calls.fill(dice, dice.choice(calls.FAILURES))}"
        if bash:
            fields, error = self._outcome(call, host if "curl" in command else None)
            output += error
        result = {"tool_use_id": call, "type": "tool_result", "content": output, "is_error": failed}
        outcome = {"stdout": output, "stderr": "", "interrupted": False}
        self.row("user", message={"content": [result]}, toolUseResult=outcome, **fields)

    def _outcome(self, call: str, host: str | None) -> tuple[dict[str, Any], str]:
        fields: dict[str, Any] = {"sandboxed": True, "sandboxViolations": []}
        proxy, chance = "[ERROR] console.error: [SandboxDebug]", self.dice.random()
        self.log(f"[INFO] [Stall] tool_dispatch_start tool=Bash toolUseId={call} x=1")
        self.log(f"{proxy} [Sandbox Linux] Wrapped command with bwrap")
        if host and chance < 0.2:
            self.log(f"{proxy} User denied: no-{host}:443")
            fields["sandboxViolations"] = [{"kind": "network", "host": f"no-{host}", "port": 443}]
            line = f"deny network-outbound no-{host}:443 (user denied)"
            return fields, f"\n<sandbox_violations>\n{line}\n</sandbox_violations>"
        for _ in range(self.dice.randint(1, 4) if host else 0):
            self.log(f"{proxy} User allowed: {host}:443")
        if chance < 0.01:
            path = f"/home/dev/.cache/tool/{self.dice.randrange(999)}"
            return fields, f"\nmkdir: cannot create directory '{path}': Read-only file system"
        if chance < 0.05:
            return fields, "\nls: cannot access 'gone': No such file or directory"
        return ({"sandboxed": False} if chance > 0.98 else fields), ""


def history(
    claude: Path,
    seed: int,
    sessions: int,
    days: float,
    output_size: float,
    debug: bool = False,
    shape: Shape = USUAL,
) -> None:
    """Sessions spread evenly up to now."""
    dice, now = random.Random(seed), time.time()
    # Source code is what tools mostly print.
    prose = "".join(path.read_text() for path in sorted(Path(json.__file__).parent.glob("*.py")))
    (claude / "debug").mkdir(parents=True, exist_ok=True)
    for number in range(sessions):
        # No call takes more than 12 s, and few take as long.
        start = now - 13 * shape.calls - 20 - days * DAY * number / sessions
        session = Session(dice, start, prose)
        for _ in range(dice.randint(shape.calls // 6, shape.calls * 11 // 6) if output_size else 1):
            session.turn(output_size, shape)
        files = {f"projects/{session.cwd.replace('/', '-')}/{session.id}.jsonl": session.rows}
        files |= {f"debug/{session.id}.txt": session.debug} if debug else {}
        for name, lines in files.items():
            (claude / name).parent.mkdir(parents=True, exist_ok=True)
            (claude / name).write_text("".join(lines))
            os.utime(claude / name, (session.time, session.time))


def audit_event(at: float, serial: int, path: str, denied: bool) -> str:
    head, uid = f"msg=audit({at:.3f}:{serial}):", os.getuid()
    ids = " ".join(f"{name}={uid}" for name in ("uid", "gid", "euid", "suid", "fsuid", "egid"))
    outcome = "success=no exit=-30" if denied else "success=yes exit=3"
    return (
        f"type=SYSCALL {head} arch=c000003e syscall=257 {outcome} a0=ffffff9c a1=7fd6bcca1bd0"
        f" a2=80241 a3=1b6 items=2 ppid={PID} pid={PID + serial // 500} auid=1000 {ids} sgid=0"
        f' fsgid=0 tty=(none) ses=3 comm="python3" exe="/usr/bin/python3.11" key="observer"\n'
        f'type=CWD {head} cwd="/home/dev/project"\n'
        f'type=PATH {head} item=0 name="{path.rpartition("/")[0]}/" inode=2197636 dev=fe:00'
        f" mode=040755 ouid=1002 ogid=1002 rdev=00:00 nametype=PARENT cap_fp=0 cap_fi=0 cap_fe=0\n"
        f'type=PATH {head} item=1 name="{path}" nametype=CREATE cap_fp=0 cap_fi=0 cap_fe=0\n'
        f"type=PROCTITLE {head} proctitle={b'/usr/bin/python3 -m build --wheel'.hex().upper()}\n"
    )


def audit_events(
    seed: int, count: int, days: float, denied: float, until: float | None = None
) -> Iterator[str]:
    dice, now = random.Random(seed), until or time.time()
    for serial in range(count):
        at = now - days * DAY * (1 - serial / count)
        path = f"/home/dev/.cache/{dice.choice(WORDS)}/{dice.randrange(500)}"
        yield audit_event(at, serial + 1, path, dice.random() < denied)


def audit_log(path: Path, seed: int, megabytes: float, days: float) -> None:
    """One event in twenty is a denial."""
    path.parent.mkdir(parents=True, exist_ok=True)
    count = int(megabytes * 1e6 / len(next(audit_events(seed, 1, days, 0))))
    with path.open("w") as file:
        file.writelines(audit_events(seed, count, days, 0.05))
