"""Run whole processes in a scratch HOME, and measure their time and memory."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

OBSERVER = str(Path(sys.executable).with_name("observer"))
PATH = "/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin"
BASELINE = [sys.executable, "-c", "import sqlite3, json, argparse"]
Command = Sequence[str | Path] | str


@dataclass(frozen=True)
class Timing:
    seconds: float
    megabytes: float


class Scratch:
    def __init__(self, path: Path) -> None:
        self.path, self.claude, self.state = path, path / ".claude", path / "state"
        (self.claude / "projects").mkdir(parents=True, exist_ok=True)
        self.env = {
            "HOME": str(path),
            "PATH": PATH,
            "LANG": "C.UTF-8",
            "OBSERVER_STATE_DIR": str(self.state),
            "OBSERVER_CONFIG": str(path / "config.toml"),
        }
        self.configure('sources = ["claude"]')

    def configure(self, text: str) -> None:
        (self.path / "config.toml").write_text(text + "\n")

    def forget(self) -> None:
        shutil.rmtree(self.state, ignore_errors=True)

    def once(self, command: Command, statuses: Sequence[int] = (0, 1)) -> Timing:
        """GNU time reports the memory, which a child of this process would partly inherit."""
        argv = ["bash", "-c", command] if isinstance(command, str) else command
        with tempfile.NamedTemporaryFile("r") as usage, tempfile.TemporaryFile("w+") as output:
            began = time.perf_counter()
            status = subprocess.call(
                ["/usr/bin/time", "-q", "-f", "%M", "-o", usage.name, *argv],
                env=self.env,
                cwd=self.path,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
            )
            seconds = time.perf_counter() - began
            if status not in statuses:
                output.seek(0)
                sys.exit(f"{command} exited {status}: {output.read(2000)}")
            return Timing(seconds, int(usage.read()) / 1024)

    def time(self, command: Command, runs: int, before: Callable[[], object] = os.sync) -> Timing:
        """The median, after one run that warms the caches."""
        timings = []
        for _ in range(runs + 1):
            before()
            timings.append(self.once(command))
        seconds = statistics.median(timing.seconds for timing in timings[1:])
        return Timing(seconds, max(timing.megabytes for timing in timings[1:]))


@dataclass(frozen=True)
class Row:
    work: str
    peer_name: str
    ours: Timing
    peer: Timing

    def __str__(self) -> str:
        return (
            f"| {self.work} | {self.ours.seconds:.2f} s | {self.ours.megabytes:.0f} MB"
            f" | {self.peer_name}: {self.peer.seconds:.2f} s"
            f" | {self.peer.seconds / self.ours.seconds:.2f}x |"
        )


@dataclass(frozen=True)
class Plan:
    """`scale` multiplies the size of each input."""

    home: Scratch
    scale: float
    seed: int
    runs: int

    def observer(self, arguments: str, fresh: bool = False) -> Timing:
        command = [OBSERVER, *arguments.split()]
        return self.home.time(command, self.runs, *([self.home.forget] if fresh else []))

    def peer(self, command: Command) -> Timing:
        return self.home.time(command, self.runs)

    def output(self, command: str) -> bytes:
        argv = ["bash", "-c", command]
        return subprocess.run(
            argv, env=self.home.env, cwd=self.home.path, capture_output=True
        ).stdout
