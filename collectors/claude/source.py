"""The `claude` source: transcripts, the client's debug directory, and the spool of `run`."""

import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from collectors import reading, spool
from collectors.absence import may_exist
from collectors.claude import retention, sessions
from collectors.listing import File, Listing
from collectors.records import Batch, Ledger, Origin, Span, Unobservable
from collectors.source import AgentSource, BinaryFormat, Format, Watch

MISSING = "run Claude Code once, or set CLAUDE_CONFIG_DIR as it has it"
# Directories beside the transcripts that hold none.
OTHER_DIRECTORIES = ("tool-results", "memory")


class Claude(AgentSource):
    name = "claude"
    limits = "file and socket denials that print no error; WebFetch, MCP servers and hooks"

    def __init__(self, config: Path, spool: Path) -> None:
        self.config, self.spool, self.projects = config, spool, config / "projects"
        self.origin = Origin(self.name, str(config))

    def formats(self) -> Sequence[Format | BinaryFormat]:
        from collectors.claude import formats

        return formats.FORMATS

    def present(self) -> bool:
        return may_exist(self.projects)

    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        now, known, listing = time.time(), ledger.stamps(), Listing(OTHER_DIRECTORIES)
        runs = spool.runs_of(self.spool, self.config)
        ended = [run for run in runs if ledger.durable and spool.has_ended(run)]
        logs = [
            *listing.find(self.projects, ".jsonl", links_must_lead=True),
            *listing.find(self.config / "debug", ".txt"),
        ]
        captures = [file for run in runs for file in listing.find(run, ".txt")]
        # A file holds no row that is newer than its last change.
        wanted = [file for file in logs if file.modified >= window.start or file.name in known]
        yield from reading.read_changed(wanted + captures, ledger, listing.errors, _load_parsers)
        yield spool.discard(ended, ".txt", ledger)
        if listing.errors:
            return
        if not os.path.exists(self.projects):
            yield Unobservable(f"{self.projects} does not exist", MISSING, "missing")
        else:
            batch = self._account_for_deletions(known, logs + captures, ledger, now)
            batch.gaps += retention.deleted_by_client(self.config, ledger.uncovered(window), now)
            batch.covered.append(Span(window.start, now))
            yield batch

    def _account_for_deletions(
        self, known: Iterable[str], files: list[File], ledger: Ledger, now: float
    ) -> Batch:
        names = {file.name for file in files}
        missing = [name for name in known if name not in names and os.path.isabs(name)]
        # A transcript is named for its session, so one that has only moved is still there.
        elsewhere = set(map(os.path.basename, names)) if missing else set()
        gone = {
            name: reading.saved_in(ledger.cursor(name)).modified
            for name in missing
            if name.endswith(".jsonl") and os.path.basename(name) not in elsewhere
        }
        last_look = max((span.end for span in ledger.covered()), default=0)
        gaps = retention.deleted_early(self.config, gone, last_look, now)
        return Batch(gaps=gaps, forgotten=missing)

    def watches(self) -> list[Watch]:
        return [
            Watch(self.projects, "*.jsonl", recursive=True, separate=True),
            Watch(self.config / "debug", "*.txt", recursive=True, separate=True),
            Watch(self.spool, "*.txt", recursive=True, separate=True),
            Watch(self.config, "*settings.json"),
        ]

    def read_changed(self, paths: set[str], ledger: Ledger) -> Iterator[Batch | Unobservable]:
        files = reading.described(spool.less_foreign(paths, self.spool, self.config), [])
        return reading.read_changed(files, ledger, [], _load_parsers)

    def session_in(self, environment: Mapping[str, str]) -> tuple[str | None, bool]:
        return environment.get("CLAUDE_CODE_SESSION_ID"), environment.get("SANDBOX_RUNTIME") == "1"

    def session_of(self, pid: int, started: float) -> str | None:
        return sessions.session_of(self.config, pid, started)


def _load_parsers() -> reading.ReadFile:
    from collectors.claude.reader import read_file

    return read_file
