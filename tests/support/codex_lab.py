"""Drive the real Codex through tests/lab/codex_lab.py."""

import json
import shutil
import subprocess

from tests.support.lab import Lab
from tests.support.needs import LAB, PATH, ROOT, need, need_root, need_tool

TRUSTED = '[projects."/home/dev/project"]\ntrust_level = "trusted"\n'
VERDICTS_ON = "RUST_LOG=error,codex_otel.network_proxy=info\n"
# The default model calls its tools from JavaScript, and this one directly.
DIRECT = ["-m", "gpt-5.5"]


def package():
    return next(LAB.glob("node_modules/@openai/codex-linux-*/vendor/*"), None)


def need_codex():
    need_root()
    need(package(), "the real Codex: run .ci/lab")
    need_tool("bwrap")


def proxied(domains, filesystem=None, approval="never"):
    """A config.toml with the proxy on. Both tables map a name to its verdict or access."""

    def table(name, entries):
        rows = "".join(f'"{key}" = "{value}"\n' for key, value in entries.items())
        return f"[permissions.work.{name}]\n{rows}" if rows else ""

    return (
        f'approval_policy = "{approval}"\ndefault_permissions = "work"\n'
        '[features]\nnetwork_proxy = true\n[permissions.work]\nextends = ":workspace"\n'
        "[permissions.work.network]\nenabled = true\n"
        + table("network.domains", domains)
        + table("filesystem", filesystem or {})
        + TRUSTED
    )


class CodexLab(Lab):
    """Its home is kept from one run to the next. Inside, it is /home/dev."""

    def __init__(self, path, user="observer-lab"):
        need_codex()
        super().__init__(path, user)
        self.put(".config/observer/config.toml", 'sources = ["codex"]\n')

    def run(self, steps, config=None, tty=False, arguments=None, **options):
        """`arguments` default to `exec`, or on a terminal to `--no-daemon`. `options` are the
        lab's own, such as before, after, wrapper and etc. Returns the text of each call's output.
        """
        if config is not None:
            self.put(".codex/config.toml", config)
        if arguments is None:
            arguments = ["--no-daemon"] if tty else ["exec"]
        (self.path / "steps.json").write_text(json.dumps(steps))
        (self.path / "origin.jsonl").write_text("")
        earlier = self._outputs()
        argv = ["/usr/bin/python3", ROOT / "tests/lab/codex_lab.py", "--user", self.user]
        argv += ["--codex", package(), "--commands", self.path / "steps.json"]
        argv += ["--out", self.path, "--path", LAB / "venv/bin"]
        argv += [f"--env={name}={value}" for name, value in self.env.items()]
        argv += [f"--{name}={value}" for name, value in options.items()]
        argv += ["--tty", "--"] if tty else ["--"]
        done = subprocess.run(
            [*argv, *arguments], env={"PATH": PATH}, capture_output=True, text=True
        )
        # The daemon keeps a copy of the whole package there.
        shutil.rmtree(self.home / ".codex/packages", ignore_errors=True)
        self.status = done.returncode
        assert not done.stderr, done.stderr
        return [text for key, text in sorted(self._outputs().items()) if key not in earlier]

    def rollouts(self):
        return sorted((self.home / ".codex/sessions").rglob("*.jsonl"))

    def _outputs(self):
        rows = [json.loads(line) for p in self.rollouts() for line in p.read_bytes().splitlines()]
        return {
            (row["timestamp"], row["payload"]["call_id"]): _text(row["payload"]["output"])
            for row in rows
            if row["type"] == "response_item" and row["payload"]["type"].endswith("call_output")
        }


def _text(output):
    return output if isinstance(output, str) else "\n".join(p.get("text", "") for p in output)
