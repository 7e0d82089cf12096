"""The `codex` source: rollouts, the logs of the proxy's verdicts, and the spool of `run`."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from collectors import reading, spool
from collectors.absence import deleted_by, may_exist
from collectors.codex import settings
from collectors.listing import File, Listing
from collectors.records import Batch, Gap, Ledger, Origin, Span, Unobservable
from collectors.source import AgentSource, BinaryFormat, Format, Watch

MISSING = "run Codex once, or set CODEX_HOME as it has it"
ROLLOUTS = (".jsonl", ".jsonl.zst")
DAEMON_LOG, TUI_LOG, DATABASE = "daemon.stderr.log", "codex-tui.log", "logs_2.sqlite"
# That of the files which `observer run` writes.
SPOOLED = ".log"


class Codex(AgentSource):
    name = "codex"
    limits = (
        "file and socket denials that print no error; reached hosts, unless the proxy logs them;"
        " ephemeral threads, patches, MCP servers and hooks"
    )

    def __init__(self, home: Path, spool: Path) -> None:
        self.home, self.spool = home, spool
        self.folders = (home / "sessions", home / "archived_sessions")
        self.origin = Origin(self.name, str(home))

    def formats(self) -> Sequence[Format | BinaryFormat]:
        from collectors.codex import formats

        return formats.FORMATS

    def present(self) -> bool:
        return any(map(may_exist, self.folders))

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        now, known, listing = time.time(), ledger.stamps(), Listing()
        runs = spool.runs_of(self.spool, self.home)
        ended = [run for run in runs if ledger.durable and spool.has_ended(run)]
        rollouts = [
            file
            for folder in self.folders
            for file in listing.find(folder, ROLLOUTS, links_must_lead=True)
        ]
        logs = [file for run in runs for file in listing.find(run, SPOOLED)]
        daemon_log, tui_log = self._logs()
        logs += reading.described(map(str, (daemon_log, tui_log)), listing.errors)
        logs += self._databases(tui_log.parent)
        # A file holds no row that is newer than its last change.
        wanted = [file for file in rollouts if file.modified >= window.start or file.name in known]
        yield from reading.read_changed(wanted + logs, ledger, listing.errors, self._load_parsers)
        yield spool.discard(ended, SPOOLED, ledger)
        if listing.errors:
            return
        expected = list(filter(may_exist, self.folders)) or self.folders[:1]
        if missing := [folder for folder in expected if not folder.is_dir()]:
            yield Unobservable(f"{missing[0]} does not exist", MISSING, "missing")
            return
        batch = _account_for_deletions(known, rollouts + logs, ledger, now)
        batch.covered.append(Span(window.start, now))
        yield batch

    def _logs(self) -> list[Path]:
        own = settings.log_directory(self.home, settings.load(self.home))
        return [self.home / "app-server-daemon" / DAEMON_LOG, own / TUI_LOG]

    def _databases(self, log_directory: Path) -> list[File]:
        """New rows are in the write-ahead log. None is watched, since Codex writes all the time."""
        found = []
        for path in {str(folder / DATABASE) for folder in (self.home, log_directory)}:
            if os.path.isfile(path) and (parts := reading.described([path, f"{path}-wal"], [])):
                stamp = " ".join(part.stamp for part in parts)
                found.append(File(path, stamp, 0, parts[-1].modified))
        return found

    def _load_parsers(self) -> reading.ReadFile:
        from collectors.codex.reader import read_file

        return partial(read_file, self.home, settings.has_proxy(settings.load(self.home)))

    def watches(self) -> list[Watch]:
        return [
            *(Watch(folder, "*.jsonl", recursive=True, separate=True) for folder in self.folders),
            *(Watch(log.parent, log.name, separate=True) for log in self._logs()),
            Watch(self.spool, f"*{SPOOLED}", recursive=True, separate=True),
        ]

    def read_changed(self, paths: set[str], ledger: Ledger) -> Iterator[Batch | Unobservable]:
        errors: list[str] = []
        files = reading.described(spool.less_foreign(paths, self.spool, self.home), errors)
        return reading.read_changed(files, ledger, errors, self._load_parsers)

    def session_in(self, environment: Mapping[str, str]) -> tuple[str | None, bool]:
        # On Linux the variables are the same outside the sandbox, and `bwrap` is the only mark.
        return environment.get("CODEX_THREAD_ID"), environment.get("CODEX_SANDBOX") == "seatbelt"

    def session_of(self, pid: int, started: float) -> str | None:
        """One process runs many threads, so it stands for none."""
        return None


def _account_for_deletions(
    known: Iterable[str], files: list[File], ledger: Ledger, now: float
) -> Batch:
    names = {file.name for file in files}
    missing = [name for name in known if name not in names]
    if not missing:
        return Batch()
    # A rollout that was archived or packed keeps its name.
    kept = set(map(_rollout_name, names))
    last_look = max((span.end for span in ledger.covered()), default=0)
    gaps = []
    for path in missing:
        if path.endswith(".jsonl") and (name := _rollout_name(path)) not in kept:
            start = min(max(reading.saved_in(ledger.cursor(path)).modified, last_look), now)
            end = min(max(deleted_by(Path(path)), start), now)
            reason = f"{name} was deleted, and may have grown before that"
            gaps.append(Gap(Codex.name, f"gone:{name}:{start}", start, end, reason))
    return Batch(gaps=gaps, forgotten=missing)


def _rollout_name(path: str) -> str:
    return os.path.basename(path).removesuffix(".zst")
