"""Have Seatbelt refuse one read, and find its row."""

import subprocess
from pathlib import Path

from collectors.records import Span
from collectors.seatbelt.show import show
from collectors.source import Canary

PROFILE = '(version 1)(allow default)(deny file-read-data (literal (param "P")))'


class SeatbeltCanary(Canary):
    silence_is_blindness = True
    if_silent = "silent: a denial that we caused never reached the log"
    if_impossible = "not possible: sandbox-exec did not refuse the read"

    def __init__(self, command: str, limit: float) -> None:
        self.command, self.limit = command, limit

    def cause(self, path: Path) -> bool:
        tool = Path(self.command).with_name("sandbox-exec")
        argv = [str(tool), "-D", f"P={path}", "-p", PROFILE, "/bin/cat", str(path)]
        try:
            return subprocess.run(argv, capture_output=True, timeout=5).stderr.startswith(b"cat: ")
        except (OSError, subprocess.TimeoutExpired):
            return False

    def arrived(self, name: str, span: Span) -> bool:
        batches = show(self.command, span, self.limit)
        return any((s.target or "").endswith(name) for batch in batches for s in batch.sightings)
