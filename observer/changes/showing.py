"""Show a change without showing a secret: even a line of context can hold one."""

import difflib
import json
from collections.abc import Iterator

from observer.agents import registry
from observer.agents.drafts import Draft
from observer.agents.settings import Data, SettingsFile, dotted, steps
from observer.changes.history import Applied
from observer.locations import abbreviate


def diff(file: SettingsFile, after: Data) -> Iterator[str]:
    old, new = map(registry.get(file.agent).text.redacted, (file.data, after))
    return difflib.unified_diff(old, new, file.name, f"{file.name} (new)", n=2, lineterm="")


def whole(draft: Draft) -> list[str]:
    """The diff, and all else that applying the draft does."""
    lines = [*diff(draft.file, draft.data), *_hidden_additions(draft)]
    missing = [path for path in (*draft.directories, *draft.private) if not path.is_dir()]
    lines += [f"+ directory {abbreviate(path)}" for path in missing]
    lines += [f"+ in {abbreviate(path)}: {line}" for path, line in draft.first_lines.items()]
    return lines + openings(draft.file, draft.data)


def openings(file: SettingsFile, after: Data) -> list[str]:
    return [f"! {sentence}" for sentence in registry.get(file.agent).stages.openings(file, after)]


def _hidden_additions(draft: Draft) -> Iterator[str]:
    """The diff hides whole sections, such as hooks. What we add to them is no secret."""
    redacted = registry.get(draft.file.agent).text.redacted
    for change in draft.changes:
        section = steps(change.key)[0]
        is_hidden = redacted({section: True}) == redacted({section: False})
        if is_hidden and change.action != "create":
            yield f"+ {dotted(steps(change.key))}: {json.dumps(change.value)}"


def removals(applied: Applied) -> Iterator[str]:
    for path in applied.owned:
        yield f"- directory {abbreviate(path)}, with all that is in it"
    for path in applied.directories:
        if path not in applied.owned:
            yield f"- directory {abbreviate(path)}, if it is empty"
    for path, line in applied.first_lines.items():
        yield f"- in {abbreviate(path)}: {line}"
