"""A scratch HOME with a clean environment, in which the installed command runs."""

import json
import shlex
import subprocess
import sys
import time
from pathlib import Path

from tests.support.needs import PATH
from tests.support.transcripts import Session

OBSERVER = str(Path(sys.executable).with_name("observer"))


class Home:
    def __init__(self, path):
        self.path = path
        self.claude = path / ".claude"
        self.state = path / "state"
        self.config = path / "config.toml"
        self.project = path / "project"
        self.settings_file = self.claude / "settings.json"
        (self.claude / "projects").mkdir(parents=True)
        self.project.mkdir()
        self.env = {
            "HOME": str(path),
            "PATH": PATH,
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "OBSERVER_STATE_DIR": str(self.state),
            "OBSERVER_CONFIG": str(self.config),
        }
        # This machine's own logs stay out of every test.
        self.configure(sources=["claude"])

    def configure(self, text="", **keys):
        lines = [f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items()]
        self.config.write_text("".join(lines) + text)

    def settings(self, data, name=None):
        path = self.project / ".claude" / name if name else self.settings_file
        path.parent.mkdir(exist_ok=True)
        path.write_text(data if isinstance(data, str) else json.dumps(data, indent=2) + "\n")
        return path

    def session(self, **options):
        return Session(self.claude, **options)

    def run(self, *arguments, prefix=(), env=None, **options):
        if "input" not in options:
            options.setdefault("stdin", subprocess.DEVNULL)
        return subprocess.run(
            [*prefix, OBSERVER, *map(str, arguments)],
            env=self.env | (env or {}),
            cwd=self.project,
            capture_output=True,
            text=True,
            timeout=120,
            **options,
        )

    def start(self, *arguments, **options):
        options.setdefault("stdin", subprocess.DEVNULL)
        argv = [OBSERVER, *map(str, arguments)]
        return subprocess.Popen(argv, env=self.env, cwd=self.project, **options)

    def json(self, *arguments, **options):
        """The parsed output, with the exit code under `exit`."""
        done = self.run(*arguments, "--json", **options)
        assert "Traceback" not in done.stderr and done.stdout, done.stderr
        return json.loads(done.stdout) | {"exit": done.returncode}

    def report(self, *arguments, **options):
        return self.json("report", *arguments, **options)

    def events(self, *arguments, **options):
        done = self.run("events", "--json", *arguments, **options)
        assert "internal error" not in done.stderr, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    def file(self, name, content):
        path = self.path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def program(self, name, source):
        """An executable in Python. A `#!` line cannot name a path with a space."""
        command = shlex.join([sys.executable, str(self.file(f"{name}.py", source))])
        path = self.file(name, f'#!/bin/sh\nexec {command} "$@"\n')
        path.chmod(0o755)
        return path

    def stored_bytes(self):
        return b"".join(path.read_bytes() for path in self.state.rglob("*") if path.is_file())


def targets(report):
    return {denial["target"]: denial["count"] for denial in report["denials"]}


def verdict(report):
    return report["status"], report["exit"], report["count"]


def wait_for(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.03)
    return result
