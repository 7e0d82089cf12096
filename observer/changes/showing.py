"""Show a change without showing a secret: even a line of context can hold one."""

import difflib
from collections.abc import Iterator

from observer.agents import registry
from observer.agents.settings import Data, SettingsFile


def diff(file: SettingsFile, after: Data) -> Iterator[str]:
    old, new = map(registry.get(file.agent).text.redacted, (file.data, after))
    return difflib.unified_diff(old, new, file.name, f"{file.name} (new)", n=2, lineterm="")
