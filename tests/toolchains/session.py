"""Play cases in one session of the real client, each from the same state of the home directory."""

import json
import re
import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tests.support.lab import Lab
from tests.support.needs import need, need_lab
from tests.toolchains import machine, origins

INSIDE = "bash /run/lab/inside"
SECONDS = 280


@dataclass(frozen=True)
class Result:
    exit: int
    output: str
    worked: bool
    sandboxed: bool
    # When the transcript has the result. It is the time of the command's events too.
    time: datetime
    # The file policy that the client told the model, if the sandbox was on.
    policy: dict | None


def need_toolchains():
    need_lab()
    need((machine.TOOLS / "installed").exists(), "real toolchains: run .ci/toolchains")


def write_all(directory, files):
    for name, content in files.items():
        path = directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())


def new_lab(path):
    """A lab with the developer's files in it. Change its home or its `env`, then `play` once."""
    lab = Lab(path)
    lab.env.update(machine.ENVIRONMENT)
    lab.put(".claude/settings.json", machine.SETTINGS)
    write_all(lab.home, machine.HOME)
    write_all(lab.home / "project", machine.PROJECT)
    write_all(path / "etc", machine.ETC)
    write_all(path / "www", origins.files())
    # The checkout may lie in a directory that the lab replaces.
    shutil.copytree(Path(__file__).with_name("inside"), path / "inside")
    return lab


def play(lab, cases, **options):
    """A Result for each case. Each starts from the home as the `before` option left it."""
    environment = "".join(f"{name}={value}\n" for name, value in lab.env.items())
    write_all(lab.path, {"environment": environment})
    for number, case in enumerate(cases):
        scripts = {f"{number}.given": case.given, f"{number}.check": case.check}
        write_all(lab.path / "steps", {name: text for name, text in scripts.items() if text})
    lab.run(
        [case.typed for case in cases],
        setup=f"{INSIDE}/start.sh {lab.user} {machine.TOOLS}",
        between=f"{INSIDE}/between.sh {lab.user}",
        timeout=str(SECONDS),
        **options,
    )
    assert lab.status == 0, lab.read("stdout.txt") + lab.read("stderr.txt")
    results = []
    for number, (case, (row, policy)) in enumerate(zip(cases, result_rows(lab), strict=True)):
        status, output = split_status(row["message"]["content"][0])
        had_effect = not (lab.path / f"steps/{number}.no-effect").exists()
        worked = status == 0 and case.prints in output and had_effect
        time = datetime.fromisoformat(row["timestamp"])
        results.append(Result(status, output, worked, bool(row.get("sandboxed")), time, policy))
    return results


def result_rows(lab):
    """Each command's row in the transcript, with the file policy then in force."""
    (transcript,) = (lab.home / ".claude/projects").rglob("*.jsonl")
    policy = None
    for row in map(json.loads, transcript.read_bytes().splitlines()):
        attachment = row.get("attachment", {})
        if attachment.get("type") == "sandbox_instructions":
            told = re.search(r"^Filesystem: (.*)", attachment["content"], re.MULTILINE)
            policy = json.loads(told[1]) if told else policy
        if "sourceToolAssistantUUID" in row:
            yield row, policy


def split_status(result):
    failure = re.match(r"Exit code (\d+)\n?", result["content"])
    # Any other error is the client's own, and says nothing about the command.
    assert bool(failure) == bool(result.get("is_error")), result
    if not failure:
        return 0, result["content"]
    return int(failure[1]), result["content"][failure.end() :]
