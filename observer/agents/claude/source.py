"""The `claude` source, which also notes when the settings were strict. Transcripts do not say."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from collectors.claude.source import Claude
from collectors.records import Batch, Capture, Cursor, Ledger, Span, Unobservable
from collectors.source import Watch
from observer.agents import registry
from observer.agents.claude import profile

CURSOR = "settings"


class ClaudeWithSettings(Claude):
    def read(self, window: Span, ledger: Ledger) -> Iterator[Batch | Unobservable]:
        yield from super().read(window, ledger)
        yield _strict_stretch(ledger)

    def watches(self) -> list[Watch]:
        return [*super().watches(), Watch(profile.managed_dir(), "*.json", recursive=True)]


def _strict_stretch(ledger: Ledger) -> Batch:
    """Settings are known to have held from their files' last change until now."""
    paths = [profile.user_path(), profile.managed_dir() / "managed-settings.d"]
    changes, now = [_changed(path) for path in paths + profile.managed_paths()], time.time()
    saved = ledger.cursor(CURSOR)
    known, start, seen, strict = msgspec.json.decode(saved) if saved else (None, 0, 0, False)
    if changes != known:
        policy = registry.get(profile.NAME).policy_in(None)
        start, strict = min(max(seen, *changes), now), policy.enabled and policy.strict
    elif not strict:
        return Batch()
    cursor = Cursor(CURSOR, "", msgspec.json.encode((changes, start, now, strict)))
    return Batch(captures=[Capture("", "strict", start, now)] if strict else [], cursors=[cursor])


def _changed(path: Path) -> float:
    try:
        return max(os.stat(path).st_mtime, os.lstat(path).st_mtime)
    except OSError:
        return 0
