"""What a sandbox does with a path. An agent's records and its settings both come to this."""

from functools import lru_cache
from itertools import compress

from msgspec import Struct

from collectors.paths import absolute, closest, has_glob, home_of, is_protected, physical


class FilePolicy(Struct, frozen=True):
    """Each entry is a file, a directory or a glob, and can start from `~` or from the project."""

    hidden: tuple[str, ...] = ()
    shown: tuple[str, ...] = ()
    writable: tuple[str, ...] = ()
    protected: tuple[str, ...] = ()

    def hides(self, path: str, project: str | None) -> bool:
        """The more specific entry decides, and of two equal ones, that which shows."""
        return len(_closest(self.hidden, path, project)) > len(_closest(self.shown, path, project))

    def protects(self, path: str, project: str | None) -> bool:
        """Some names are protected whether or not they are listed."""
        return bool(_closest(self.protected, path, project)) or is_protected(path, project)

    def lets_write(self, path: str, project: str | None) -> bool:
        allowed = _closest(self.writable, path, project)
        return bool(allowed) and not self.protects(path, project) and not self.hides(path, project)


def _closest(entries: tuple[str, ...], path: str, project: str | None) -> str:
    expanded, starts = _expand(entries, project)
    candidates = compress(expanded, map(physical(path).startswith, starts))
    return closest(candidates, path) or ""


@lru_cache(maxsize=256)
def _expand(entries: tuple[str, ...], project: str | None) -> tuple[list[str], list[str]]:
    """The entries as whole paths, and how a path must start for each to cover it."""
    home = home_of(project) or "~"
    whole = (home + name[1:] if name.startswith("~") else name for name in entries)
    expanded = [physical(absolute(name, project)) for name in whole]
    return expanded, ["" if has_glob(entry) else entry.rstrip("/") for entry in expanded]
