"""Drive the real client through tests/lab/claude_lab.py."""

import json
import subprocess

from tests.support.needs import LAB, PATH, ROOT

OBSERVER = f"{LAB}/venv/bin/observer"
BYPASS = ["--permission-mode", "bypassPermissions"]
CLAUDE_ONLY = 'sources = ["claude"]\n'


def sandbox(**network):
    return {"sandbox": {"enabled": True, "autoAllowBashIfSandboxed": True, "network": network}}


def tool(command, **extra):
    return {"name": "Bash", "input": {"command": command} | extra}


def subagent(*steps):
    task = {"description": "sub", "subagent_type": "general-purpose"}
    return {"name": "Agent", "input": task, "steps": list(steps)}


class Lab:
    """Its home is kept from one run to the next. Inside, it is /home/dev."""

    def __init__(self, path, user="observer-lab"):
        self.path, self.user, self.home = path, user, path / "home"
        self.env = {}  # Added to the environment of the client, `before` and `after`.
        self.put(".config/observer/config.toml", CLAUDE_ONLY)

    def put(self, name, content):
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2))
        return path

    def run(self, steps, settings=None, tty=False, managed=None, arguments=BYPASS, **options):
        """`options` are the lab's own, such as before and after. Returns each Bash result."""
        if settings is not None:
            self.put(".claude/settings.json", settings)
        (self.path / "steps.json").write_text(json.dumps(steps))
        (self.path / "origin.jsonl").write_text("")
        earlier = set(self._transcripts())
        argv = ["/usr/bin/python3", ROOT / "tests/lab/claude_lab.py", "--user", self.user]
        argv += ["--claude", (LAB / "claude").resolve(), "--commands", self.path / "steps.json"]
        argv += ["--out", self.path, "--env", f"PATH={LAB}/venv/bin:{PATH}"]
        argv += [f"--env={name}={value}" for name, value in self.env.items()]
        if managed is not None:
            (self.path / "managed.json").write_text(json.dumps(managed))
            argv += ["--managed", self.path / "managed.json"]
        argv += [word for name, value in options.items() for word in (f"--{name}", value)]
        argv += ["--tty", "--"] if tty else ["--", "-p"]
        done = subprocess.run(
            [*argv, *arguments], env={"PATH": PATH}, capture_output=True, text=True
        )
        self.status = done.returncode
        assert not done.stderr, done.stderr
        rows = [
            json.loads(line)
            for path in self._transcripts()
            if path not in earlier
            for line in path.read_text().split("\n")
            if '"sourceToolAssistantUUID"' in line
        ]
        return [
            {
                "sandboxed": row.get("sandboxed"),
                "text": str(row["message"]["content"][0]["content"]),
            }
            for row in sorted(rows, key=lambda row: row["timestamp"])
        ]

    def _transcripts(self):
        return (self.home / ".claude/projects").rglob("*.jsonl")

    def read(self, name):
        return (self.path / name).read_text()

    def output(self, name):
        """JSON that a `before` or `after` command wrote into the home directory."""
        return json.loads((self.home / name).read_text())

    def reached(self):
        return {json.loads(line)["host"] for line in self.read("origin.jsonl").splitlines()}
