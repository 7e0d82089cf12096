"""Write transcripts and debug logs in the shapes of client 2.1.358."""

import json
import os
import time
import uuid
from datetime import UTC, datetime

NOT_LISTED = "host is not on the allow list"
POLICY = {
    "read": {
        "denyOnly": ["/home/dev/.ssh", "/home/dev/private.txt", "/Users/alex/.ssh"],
        "allowWithinDeny": ["/home/dev/.ssh/known_hosts"],
    },
    "write": {"allowOnly": ["/dev/null", ".", "$TMPDIR"], "denyWithinAllow": ["./locked.txt"]},
}


def stamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


def block(*lines):
    return "\n".join(["<sandbox_violations>", *lines, "</sandbox_violations>"])


class Session:
    def __init__(
        self, claude, ago=300, cwd="/home/dev/project", mode="bypassPermissions", policy=POLICY,
        entrypoint="cli",
    ):  # fmt: skip
        self.id, self.cwd, self.entrypoint = str(uuid.uuid4()), str(cwd), entrypoint
        self.time, self.version = time.time() - ago, "2.1.358"
        self.path = claude / "projects" / self.cwd.replace("/", "-") / f"{self.id}.jsonl"
        self.debug = claude / "debug" / f"{self.id}.txt"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.row("user", message={"role": "user", "content": "PROMPT-TEXT"}, permissionMode=mode)
        if policy:
            content = f"## Bash command sandbox\nFilesystem: {json.dumps(policy)}\nNetwork: {{}}"
            self.row("attachment", attachment={"type": "sandbox_instructions", "content": content})

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def line(self, kind, **fields):
        self.time += 0.1
        row = {"type": kind, "uuid": str(uuid.uuid4()), "timestamp": stamp(self.time)}
        row |= {"sessionId": self.id, "cwd": self.cwd, "entrypoint": self.entrypoint}
        row["version"] = self.version
        return json.dumps(row | fields, separators=(",", ":")).encode() + b"\n"

    def row(self, kind, **fields):
        self.write(self.line(kind, **fields))

    def call(self, command, **extra):
        call = f"toolu_{uuid.uuid4().hex[:20]}"
        use = {
            "type": "tool_use",
            "id": call,
            "name": "Bash",
            "input": {"command": command} | extra,
        }
        self.row("assistant", message={"id": f"msg_{call}", "content": [use]})
        return call

    def result_line(self, call, output="", failed=False, refused=(), reason=NOT_LISTED, **fields):
        """A field that is given as None is left out."""
        hosts = [name.rpartition(":") for name in refused]
        field = [{"kind": "network", "host": host, "port": int(port)} for host, _, port in hosts]
        fields = {"sandboxed": True, "sandboxViolations": field[:20]} | fields
        if refused:
            lines = [f"deny network-outbound {name} ({reason})" for name in refused]
            output += "\n" + block(*lines[-100:])
            fields.setdefault("toolResultRemedy", {"kind": "sandbox_violation"})
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": failed}
        present = {name: value for name, value in fields.items() if value is not None}
        return self.line("user", message={"role": "user", "content": [result]}, **present)

    def result(self, call, *arguments, **fields):
        self.write(self.result_line(call, *arguments, **fields))

    def bash(self, command, *arguments, verdicts=None, **fields):
        """`verdicts` are the proxy's debug lines during it. Even none means they were captured."""
        call = self.call(command)
        if verdicts is not None:
            self.log(f"[INFO] [Stall] tool_dispatch_start tool=Bash toolUseId={call} x=1")
            for text in ("[Sandbox Linux] Wrapped command with bwrap", *verdicts):
                self.log(f"[ERROR] console.error: [SandboxDebug] {text}")
        self.result(call, *arguments, **fields)
        return call

    def log(self, text):
        self.time += 0.002
        self.debug.parent.mkdir(exist_ok=True)
        with self.debug.open("a") as file:
            file.write(f"{stamp(self.time)} {text}\n")

    def reach(self, *names, command="make"):
        names = [name if ":" in name else f"{name}:443" for name in names]
        self.bash(command, verdicts=[f"User allowed: {name}" for name in names])

    def refuse(self, *names, **fields):
        names = [name if ":" in name else f"{name}:443" for name in names]
        url = f"https://{names[0].removesuffix(':443')}"
        return self.bash(f"curl {url}", failed=True, refused=names, **fields)

    def unsandboxed(self, command, retry=False):
        call = self.call(command, **({"dangerouslyDisableSandbox": True} if retry else {}))
        self.result(call, sandboxed=False, sandboxViolations=None)

    def background(self, command):
        call = self.call(command, run_in_background=True)
        self.result(call, sandboxViolations=None, toolUseResult={"backgroundTaskId": "b1"})
        return call

    def notify(self, call, suffix):
        text = (
            f"<task-notification>\n<task-id>b1</task-id>\n<tool-use-id>{call}</tool-use-id>\n"
            f"<status>failed</status>\n<summary>Background command failed{suffix}</summary>\n"
            "</task-notification>"
        )
        self.row("queue-operation", operation="enqueue", content=text)
        self.row("queue-operation", operation="remove", content=text)
        self.row("attachment", attachment={"type": "queued_command", "prompt": text})

    def age(self):
        """Make the file as old as its last row."""
        os.utime(self.path, (self.time, self.time))
