"""Time the plugin's hook as the client starts it: python -m benchmarks.hook."""

import json
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import OBSERVER, Scratch

RUNS = 40
LOG = "".join(f"src/module_{number}.py: compiled in {number} ms\n" for number in range(780))
BLOCK = (
    "<sandbox_violations>\ndeny network-outbound a.test:443 (user denied)\n</sandbox_violations>"
)
WRITE = "touch: cannot touch '/srv/data/out': Read-only file system"
# The event, the output, whether advice is due, and the goal in milliseconds.
CASES = {
    "Before a call, with the gate on": ("PreToolUse", "", False, 10),
    "A success": ("PostToolUse", "ok", False, 10),
    "A success with 30 KB of output": ("PostToolUse", LOG, False, 10),
    "A failed test with 30 KB of output": ("PostToolUseFailure", f"{LOG}1 failed", False, 10),
    "A missing file": ("PostToolUseFailure", "cat: a: No such file or directory", False, 150),
    "A refused host": ("PostToolUseFailure", BLOCK, True, 150),
    "A refused write after 30 KB of output": ("PostToolUseFailure", LOG + WRITE, True, 150),
}


def call_of(event: str, output: str, session: str, project: Path) -> dict[str, Any]:
    call = {"hook_event_name": event, "session_id": session, "cwd": str(project)}
    result: dict[str, Any] = {"tool_response": {"stdout": output, "stderr": ""}}
    if event == "PostToolUseFailure":
        result = {"error": f"Exit code 1\n{output}"}
    return {**call, **result, "tool_input": {"command": "make all"}}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(scratch: Scratch, name: str) -> tuple[float, float]:
    """The median time and the mean CPU time, in milliseconds."""
    event, output, is_due, _ = CASES[name]
    plugin, project = scratch.claude / "hooks/observer/plugin", scratch.path / "project"
    hooks = json.loads((plugin / "hooks/hooks.json").read_text())["hooks"]
    argv = ["/bin/sh", "-c", hooks[event][0]["hooks"][0]["command"]]
    env = scratch.env | {"CLAUDE_PLUGIN_ROOT": str(plugin), "CLAUDE_PROJECT_DIR": str(project)}
    times, cpu = [], cpu_seconds()
    for run in range(RUNS):
        text = json.dumps(call_of(event, output, f"{name}{run}", project)).encode()
        began = time.perf_counter()
        answer = subprocess.check_output(argv, input=text, env=env | {"OBSERVER_GATE": "1"})
        times.append(time.perf_counter() - began)
        if bool(answer) != is_due:
            sys.exit(f"{name}: the answer was {answer!r}. Are bubblewrap and socat installed?")
    return statistics.median(times) * 1000, (cpu_seconds() - cpu) / RUNS * 1000


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        scratch = Scratch(Path(directory))
        (scratch.path / "project").mkdir()
        (scratch.claude / "settings.json").write_text('{"sandbox": {"enabled": true}}')
        scratch.once([OBSERVER, "plugin", "install", "--yes"], statuses=(0,))
        print("| Call | Time | CPU | Goal |\n|---|---|---|---|")
        for name, (*_, goal) in CASES.items():
            wall, cpu = measure(scratch, name)
            print(f"| {name} | {wall:.1f} ms | {cpu:.1f} ms | {goal} ms |")


if __name__ == "__main__":
    main()
