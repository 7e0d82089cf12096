"""Take back all that one command did to user settings, whether or not it made the last change."""

from pathlib import Path

from observer.agents import drafts
from observer.agents.drafts import Change
from observer.agents.interface import Agent
from observer.agents.settings import Data, SettingsFile
from observer.changes import history, showing, trees, writing
from observer.changes.applying import Ask, require_unconfined
from observer.changes.history import Applied
from observer.locations import abbreviate


def withdraw(agent: Agent, command: str, usual: list[Change], owned: Path, ask: Ask) -> bool:
    """Tell whether there was anything. With no record, as after `purge`, the `usual` changes go."""
    require_unconfined()
    file = drafts.require_valid(agent.files.load(agent.files.user_path(), "user"))
    records = _records_of(agent, command, file)
    changes = [change for applied in records.values() for change in applied.changes]
    data = drafts.reverted(file.data, changes if records else usual)
    if data == file.data and not records and not owned.exists():
        return False
    content = _content(agent, file, data, list(records.values()))
    if content != file.raw:
        writing.require_writable(file)
    lines = [*showing.diff(file, data), f"- directory {abbreviate(owned)}, with all that is in it"]
    ask(f"Take back `observer {command}` in {file.name}?", lines)
    if content != file.raw:
        with writing.all_or_nothing(file) as litter:
            writing.back_up(file, litter)
            writing.replace(file, content, litter)
    trees.remove(owned)
    for record, applied in records.items():
        for path in reversed(applied.directories):
            writing.remove_if_empty(Path(path))
        record.unlink()
    return True


def _records_of(agent: Agent, command: str, file: SettingsFile) -> dict[Path, Applied]:
    every = {record: history.read_record(agent, record) for record in history.all_records()}
    return {
        record: applied
        for record, applied in every.items()
        if applied.command == command and Path(applied.path).resolve() == file.path.resolve()
    }


def _content(agent: Agent, file: SettingsFile, data: Data, made: list[Applied]) -> bytes | None:
    """A file that comes to what it held before gets back its very bytes, or its absence."""
    if data == file.data:
        return file.raw
    if made and not made[0].backup and not data:
        return None
    if made and made[0].backup:
        original = agent.files.load(Path(made[0].backup), "user")
        if original.raw is not None and original.data == data:
            return original.raw
    return agent.text.render(data, file.raw)
