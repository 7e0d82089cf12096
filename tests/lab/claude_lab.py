#!/usr/bin/python3
"""Run the real Claude Code client against a scripted mock API, offline (Linux, as root).

    claude_lab.py --claude BIN --user NAME --settings s.json --commands c.json --out DIR [-- ARGS]

c.json is a list of steps. A step is a Bash command (a string) or any tool call,
{"name": "WebFetch", "input": {...}}. An Agent step may carry "steps" for its subagent.
Everything runs in private network, mount and pid namespaces that have only loopback.
Each *.test name in the steps resolves to an origin (ports 80, 443) served by this script.
DIR/home is the scratch HOME (/home/dev inside; files put there beforehand are kept),
DIR/tmp is /tmp, and DIR/origin.jsonl lists the requests that really reached an origin.
/tmp, /home and /run are replaced inside, so programs to run there must live elsewhere.
"""

from __future__ import annotations

import argparse
import json
import os
import pty
import pwd
import re
import select
import shlex
import shutil
import ssl
import subprocess
import sys
import termios
import threading
import time
import uuid
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
ORIGIN = "198.51.100.10"  # routed to lo, not assigned to it: passes the resolved-address guard
API_PORT = 8099
API_KEY = "dummy-lab-key"
ONBOARDED = {
    "hasCompletedOnboarding": True,
    "theme": "dark",
    "bypassPermissionsModeAccepted": True,
    "customApiKeyResponses": {"approved": [API_KEY], "rejected": []},
    "projects": {"/home/dev/project": {"hasTrustDialogAccepted": True}},
}
HOME, OUT, CLIENT = Path("/home/dev"), Path("/run/lab"), Path("/run/bin/claude")
SCRIPTS: dict[str, Iterator[Json]] = {}
RUN_ID = uuid.uuid4().hex[:8]  # tool-use ids are unique, as the real service's are
FINISHED = threading.Event()


def run(*argv: object) -> None:
    subprocess.run([str(a) for a in argv], check=True, stdout=subprocess.DEVNULL)


def record(name: str, row: Json) -> None:
    with (OUT / name).open("a") as log:
        log.write(json.dumps({"time": time.time(), **row}) + "\n")


def load_script(name: str, steps: list[str | Json]) -> None:
    """Register tool calls to play to the conversation whose prompt says LAB:<name>."""
    calls = []
    for i, step in enumerate(steps):
        call: Json = (
            step if isinstance(step, dict) else {"name": "Bash", "input": {"command": step}}
        )
        args = dict(call["input"])
        if "steps" in call:
            load_script(f"{name}{i:02}sub", call["steps"])
            args["prompt"] = f"LAB:{name}{i:02}sub"
        tool_id = f"toolu_{RUN_ID}{name}{i:02}"
        calls.append({"type": "tool_use", "id": tool_id, "name": call["name"], "input": args})
    SCRIPTS[name] = iter(calls)


def as_root(command: str, *arguments: object) -> None:
    """Run a shell command of the lab's own. Its errors go to this script's stderr."""
    run("bash", "-c", f'{command} "$@"', "lab", *arguments)


def with_pauses(calls: Iterator[Json], command: str) -> Iterator[Json]:
    """Run the command before each call and after the last, while the client waits for the API."""
    as_root(command, 0)
    for played, call in enumerate(calls, 1):
        yield call
        as_root(command, played)


def safeguard_results(block: Json) -> list[Json]:
    """Auto mode's check, which the service runs on each call. It flags one that says LAB_BLOCK."""
    verdict = {"type": "evaluated", "outcome": "not_flagged"}
    if "LAB_BLOCK" in json.dumps(block):
        verdict |= {"outcome": "flagged", "explanation": "the lab says no"}
    calls = {block["id"]: verdict} if block["type"] == "tool_use" else {}
    return [{"type": "dangerous_tool_use", "status": {"type": "available", "tool_uses": calls}}]


def next_block(request: Json) -> Json:
    text = {"type": "text", "text": "done"}
    match = re.search(r"LAB:(\w+)", json.dumps(request.get("messages", [])[:1]))
    # In auto mode, a subagent's first message has the user's prompt before its own.
    match = re.search(r"LAB:(\w+sub)\b", json.dumps(request.get("messages", [])[:1])) or match
    if not match or not any(t.get("name") == "Bash" for t in request.get("tools", [])):
        return text  # a side request: title, WebFetch summary
    block = next(SCRIPTS.get(match[1], iter(())), text)
    if block is text and match[1] == "main":
        FINISHED.set()
    return block


def event_stream(message: Json) -> str:
    block = message["content"][0]
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    if "safeguard_results" in message:
        stop["safeguard_results"] = message.pop("safeguard_results")
    events: list[Json] = [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 1}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)


class Origin(BaseHTTPRequestHandler):
    def reply(self, body: str, kind: str = "application/json") -> None:
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body.encode())))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_GET(self) -> None:
        port = self.connection.getsockname()[1]
        record("origin.jsonl", {"host": self.headers["Host"], "port": port, "path": self.path})
        self.reply("origin ok\n", "text/plain")

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Api(Origin):
    def do_GET(self) -> None:
        self.reply("{}")

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path.split("?")[0] != "/v1/messages":  # token counts, OTLP/JSON exports
            record("other-posts.jsonl", {"path": self.path, "body": request})
            self.reply('{"input_tokens": 1}')
            return
        record("requests.jsonl", {"messages": request.get("messages", [])})
        block = next_block(request)
        message = {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": request["model"],
            "content": [block],
            "stop_sequence": None,
            "stop_reason": "tool_use" if block["type"] == "tool_use" else "end_turn",
            "usage": {"input_tokens": 1, "output_tokens": 1},
        }
        if request.get("safeguards"):
            message["safeguard_results"] = safeguard_results(block)
        if request.get("stream"):
            self.reply(event_stream(message), "text/event-stream")
        else:
            self.reply(json.dumps(message))


def serve(host: str, port: int, handler: type[Origin]) -> None:
    server = ThreadingHTTPServer((host, port), handler)
    if port == 443:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain("/run/cert.pem", "/run/key.pem")
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def build_world(args: argparse.Namespace, names: list[str], managed: str | None) -> None:
    """Give this namespace its own /run, /home, /tmp and /etc, and a route to the origin."""
    run("ip", "link", "set", "lo", "up")
    run("ip", "route", "add", "local", ORIGIN, "dev", "lo", "src", "127.0.0.1")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/run")
    for directory in (OUT, CLIENT.parent, Path("/run/etc"), Path("/run/etc-work")):
        directory.mkdir()
    CLIENT.touch()
    run("mount", "--bind", args.claude, CLIENT)
    run("mount", "--bind", args.out, OUT)
    run("mount", "--bind", OUT / "tmp", "/tmp")
    run("mount", "-t", "tmpfs", "-o", "mode=755", "lab", "/home")
    HOME.mkdir()
    run("mount", "--bind", OUT / "home", HOME)
    layers = "lowerdir=/etc,upperdir=/run/etc,workdir=/run/etc-work"
    run("mount", "-t", "overlay", "-o", layers, "lab", "/etc")
    shutil.rmtree("/etc/claude-code", ignore_errors=True)
    hosts = "127.0.0.1 localhost\n" + "".join(f"{ORIGIN} {name}\n" for name in names)
    files = {"hosts": hosts, "resolv.conf": "nameserver 127.0.0.1\n"}
    if managed:
        files["claude-code/managed-settings.json"] = managed
    for name, content in files.items():
        target = Path("/etc", name)
        target.parent.mkdir(exist_ok=True)
        target.unlink(missing_ok=True)
        target.write_text(content)
    run("openssl", "ecparam", "-genkey", "-name", "prime256v1", "-out", "/run/key.pem")
    run(
        "openssl",
        "req",
        "-x509",
        "-key",
        "/run/key.pem",
        "-out",
        "/run/cert.pem",
        "-subj",
        "/CN=lab",
        "-addext",
        "subjectAltName=" + ",".join(f"DNS:{name}" for name in names),
    )


def inside(args: argparse.Namespace) -> int:
    user = pwd.getpwnam(args.user)
    commands = args.commands.read_text()
    load_script("main", json.loads(commands))
    for directory in ("home/.claude", "home/project", "tmp"):
        (args.out / directory).mkdir(parents=True, exist_ok=True)
    if args.settings:
        shutil.copyfile(args.settings, args.out / "home/.claude/settings.json")
    if args.tty:
        (args.out / "home/.claude.json").write_text(json.dumps(ONBOARDED))
    run("chown", "-R", f"{user.pw_uid}:{user.pw_gid}", args.out / "home", args.out / "tmp")
    names = sorted({"origin.test", *re.findall(r"[a-z0-9][a-z0-9.-]*\.test\b", commands)})
    build_world(args, names, args.managed.read_text() if args.managed else None)
    serve("127.0.0.1", API_PORT, Api)
    serve(ORIGIN, 80, Origin)
    serve(ORIGIN, 443, Origin)
    env = {
        "HOME": str(HOME),
        "PATH": PATH,
        "SHELL": "/bin/bash",
        "LANG": "C.UTF-8",
        "ANTHROPIC_API_KEY": API_KEY,
        "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{API_PORT}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "NODE_EXTRA_CA_CERTS": "/run/cert.pem",
        "CURL_CA_BUNDLE": "/run/cert.pem",
        **dict(pair.split("=", 1) for pair in args.env),
    }
    as_user: Json = {
        "env": {**env, "TERM": "xterm-256color"} if args.tty else env,
        "cwd": HOME / "project",
        "user": user.pw_uid,
        "group": user.pw_gid,
        "extra_groups": [],
    }
    default = [] if args.tty else ["-p"]
    argv = [*shlex.split(args.wrap), str(CLIENT), "LAB:main", *(args.client_args or default)]
    if args.setup:
        as_root(args.setup)
    if args.between:
        SCRIPTS["main"] = with_pauses(SCRIPTS["main"], args.between)
    shell(args.before, "before", as_user, args.timeout)
    status = (interactive if args.tty else headless)(argv, as_user, args.timeout)
    shell(args.after, "after", as_user, args.timeout)
    return status


def headless(argv: list[str], as_user: Json, timeout: float, name: str = "std") -> int:
    with (OUT / f"{name}out.txt").open("w") as out, (OUT / f"{name}err.txt").open("w") as err:
        try:
            return subprocess.call(
                argv, stdin=subprocess.DEVNULL, stdout=out, stderr=err, timeout=timeout, **as_user
            )
        except subprocess.TimeoutExpired:
            return 124


def shell(command: str | None, name: str, as_user: Json, timeout: float) -> None:
    if command:
        headless(["bash", "-c", command], as_user, timeout, f"{name}-")


def interactive(argv: list[str], as_user: Json, timeout: float) -> int:
    """Run on a pseudo-terminal, and type /exit once the script has been played."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 160))
    client = subprocess.Popen(
        ["setsid", "--ctty", *argv], stdin=theirs, stdout=theirs, stderr=theirs, **as_user
    )
    keys, deadline = [b"/exit", b"\r"], time.monotonic() + timeout
    with (OUT / "stdout.txt").open("wb") as screen:
        while client.poll() is None and time.monotonic() < deadline:
            if select.select([ours], [], [], 0.7)[0]:
                screen.write(os.read(ours, 65536))
            elif FINISHED.is_set() and keys:
                os.write(ours, keys.pop(0))
    return 124 if client.returncode is None else client.returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name in ("--claude", "--commands", "--out"):
        parser.add_argument(name, type=Path, required=True)
    parser.add_argument("--settings", type=Path, help="user settings; default: keep DIR's own")
    parser.add_argument("--tty", action="store_true", help="an interactive session, not -p")
    parser.add_argument("--before", help="shell command run first; output in DIR/before-*.txt")
    parser.add_argument("--after", help="shell command run last; output in DIR/after-*.txt")
    parser.add_argument("--setup", help="command run inside as root, ahead of --before")
    parser.add_argument(
        "--between", help="command run as root around each step, given the count of steps played"
    )
    parser.add_argument("--user", required=True, help="unprivileged account that runs the client")
    parser.add_argument("--managed", type=Path, help="managed-settings.json")
    parser.add_argument("--env", action="append", default=[], metavar="NAME=VALUE")
    parser.add_argument("--wrap", default="", help="command that is given the client's argv")
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("client_args", nargs="*", help="after --; the default is -p")
    args = parser.parse_args()
    if os.getpid() == 1 and os.environ.get("LAB_INSIDE"):
        return inside(args)
    private = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
    env = {"PATH": PATH, "LAB_INSIDE": "1"}
    return subprocess.call([*private, sys.executable, __file__, *sys.argv[1:]], env=env)


if __name__ == "__main__":
    sys.exit(main())
