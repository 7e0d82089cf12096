"""Write rollouts and proxy logs in the shapes of Codex 0.177.4."""

import json
import os
import time
import uuid
from datetime import UTC, datetime

from tests.support.transcripts import stamp

NOT_LISTED = "domain is not on the allowlist for the current sandbox mode."
ESCALATED = {"sandbox_permissions": "require_escalated", "justification": "JUSTIFICATION-TEXT"}


def age(path, seconds):
    os.utime(path, (time.time() - seconds,) * 2)


def blocked(host, reason=NOT_LISTED):
    return f'Network access to "{host}" was blocked: {reason}'


def read_only(path):
    return f"touch: cannot touch '{path}': Read-only file system\n"


def result(output="", status=0, process=None):
    """What `tools.exec_command` gives a script."""
    fields = {"session_id": process} if process else {"exit_code": status}
    fields = {"chunk_id": "0a1b2c", "wall_time_seconds": 0.1} | fields
    return json.dumps(fields | {"original_token_count": 3, "output": output}, separators=",:")


def profile(cwd="/home/dev/project", network="enabled", **paths):
    """Each keyword is an access, with its paths."""
    entries = [{"path": {"type": "special", "value": {"kind": "root"}}, "access": "read"}]
    for access, names in [("write", [cwd]), *paths.items()]:
        entries += [{"path": {"type": "path", "path": n}, "access": access} for n in names]
    files = {"type": "restricted", "entries": entries}
    return {"type": "managed", "file_system": files, "network": network}


class Rollout:
    def __init__(
        self, codex, ago=300, cwd="/home/dev/project", permissions=None, prefixes=(),
        approval="on-request", copied=None, **meta,
    ):  # fmt: skip
        self.id, self.cwd, self.time = str(uuid.uuid4()), str(cwd), time.time() - ago
        self.path = codex / f"sessions/2027/01/02/rollout-2027-01-02T10-00-00-{self.id}.jsonl"
        self.log = codex / "app-server-daemon/daemon.stderr.log"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.ordinal = 0
        meta = {"id": self.id, "originator": "codex-tui", "cli_version": "0.177.4"} | meta
        self.row("session_meta", cwd=self.cwd, **meta)
        if copied:
            self.row("session_meta", id=copied.id)
        if prefixes is not None:
            self.rules(prefixes)
        self.turn(permissions, approval)

    def write(self, data):
        with self.path.open("ab") as file:
            file.write(data)

    def row(self, kind, **payload):
        self.time += 0.1
        row = {"timestamp": stamp(self.time), "ordinal": self.ordinal, "type": kind}
        self.write(json.dumps(row | {"payload": payload}, separators=",:").encode() + b"\n")
        self.ordinal += 1

    def rules(self, prefixes):
        self.row("world_state", state={"permissions": {"approved_command_prefixes": prefixes}})

    def turn(self, permissions=None, approval="on-request"):
        self.row("event_msg", type="task_started")
        permissions = permissions or profile(self.cwd)
        self.row(
            "turn_context", cwd=self.cwd, approval_policy=approval, permission_profile=permissions
        )
        self.row("response_item", type="message", content=[{"text": "PROMPT-TEXT"}])

    def call(self, name="exec_command", **arguments):
        call, arguments = f"call_{uuid.uuid4().hex[:20]}", json.dumps(arguments)
        self.row(
            "response_item", type="function_call", name=name, arguments=arguments, call_id=call
        )
        return call

    def output(self, call, output):
        self.row("response_item", type="function_call_output", call_id=call, output=output)

    def script(self, source):
        call = f"call_{uuid.uuid4().hex[:20]}"
        self.row("response_item", type="custom_tool_call", call_id=call, name="exec", input=source)
        return call

    def printed(self, call, *texts, ending="Script completed"):
        texts = [f"{ending}\nWall time 0.1 seconds\nOutput:\n", *texts]
        parts = [{"type": "input_text", "text": text} for text in texts]
        self.row("response_item", type="custom_tool_call_output", call_id=call, output=parts)

    def item(self, command, output="", status=0, started=None, **fields):
        item = {"type": "CommandExecution", "id": f"exec-{uuid.uuid4()}", "process_id": "1"}
        item |= {"command": ["/bin/sh", "-lc", command], "cwd": f"file://{self.cwd}"}
        item |= {"source": "unified_exec_startup", "aggregated_output": output, "exit_code": status}
        item = {key: value for key, value in (item | fields).items() if value is not None}
        started = int((started or self.time + 0.05) * 1000)
        self.row("event_msg", type="item_completed", item=item, started_at_ms=started)

    def run(self, command, output="", status=0, verdicts=(), **arguments):
        """One command in code mode, with its item. `verdicts` are the arguments of each."""
        given = json.dumps({"cmd": command} | arguments)
        call = self.script(f"text(await tools.exec_command({given}));")
        for verdict in verdicts:
            self.verdict(*verdict)
        self.item(command, output, status)
        if status == -1:
            message = json.dumps(output.rpartition("\n")[2])
            error = f"Script error:\nexec_command failed: ProcessFailed {{ message: {message} }}"
            self.printed(call, error, ending="Script failed")
        else:
            self.printed(call, result(output, status))

    def refused(self, host, logged=False):
        verdicts = [(host, "deny", "not_allowed")] if logged else []
        self.run(f"curl https://{host}", f"curl: (56)\n\n{blocked(host)}", -1, verdicts)

    def reach(self, host):
        self.run(f"curl https://{host}", verdicts=[(host,)])

    def logged(self, target, text):
        self.time += 0.01
        moment = datetime.fromtimestamp(self.time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        self.log.parent.mkdir(exist_ok=True)
        with self.log.open("a") as log:
            log.write(f"\x1b[2m{moment}\x1b[0m \x1b[32m INFO\x1b[0m {target}: {text}\n")

    def verdict(self, host, decision="allow", reason="allow", source="baseline_policy", port=443):
        self.logged(
            "codex_otel.network_proxy", verdict(self.id, host, decision, reason, source, port)
        )


def verdict(thread, host, decision="allow", reason="allow", source="baseline_policy", port=443):
    return (
        f'event.name="codex.network_proxy.policy_decision" conversation.id="{thread}" '
        f'app.version="0.177.4" user.email="EMAIL-TEXT" network.policy.scope="domain" network.policy.decision="{decision}" '
        f'network.policy.source="{source}" network.policy.reason="{reason}" '
        f'network.transport.protocol="https_connect" server.address="{host}" server.port={port} '
        f'http.request.method="CONNECT" execution.id="{uuid.uuid4()}" network.policy.override=false'
    )


def rejected(why):
    """The error of a command that Codex says it never started."""
    return f"exec_command failed: CreateProcess {{ message: {json.dumps(f'Rejected({json.dumps(why)})')} }}"
