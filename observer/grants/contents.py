"""Judge a directory of this machine by what is in it, which its name cannot tell."""

import os
from collections import deque
from functools import lru_cache

from collectors.paths import is_protected
from observer.grants import places
from observer.grants.safety import Danger

MOST_ENTRIES = 20_000
# With one of these in it, a directory is a repository's own or a Python environment.
MARKS = ("/commondir", "/packed-refs", "/hooks/pre-commit.sample", "/pyvenv.cfg")


@lru_cache(maxsize=256)
def danger_within(directory: str) -> Danger | None:
    """Links are not followed, since a write through one is judged by where it leads."""
    waiting, seen = deque([directory] if os.path.isdir(directory) else []), 0
    while waiting:
        try:
            with os.scandir(waiting.popleft()) as entries:
                for entry in entries:
                    seen += 1
                    if seen > MOST_ENTRIES:
                        return Danger("unclear", "it holds too many files to check")
                    if found := _of_entry(entry.path):
                        return found
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
        except OSError as error:
            return Danger("unclear", f"not all that it holds can be checked ({error.strerror})")
    return None


def _of_entry(path: str) -> Danger | None:
    name = path.casefold()
    if places.CREDENTIAL_NAME.search(name):
        return Danger("credential", f"it holds {places.portable(path)}, a credential")
    if name.endswith(MARKS) or is_protected(name, None) or places.CODE_DIRECTORY.search(name):
        why = f"it holds {places.portable(path)}, which steers what runs outside the sandbox"
        return Danger("escape", why)
    return None
