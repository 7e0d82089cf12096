"""What a sandbox does with a path. An agent's records and its settings both come to this."""

from functools import lru_cache

from msgspec import Struct

from collectors.paths import absolute, closest, home_of, is_protected, physical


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
    return closest(_expand(entries, project), path) or ""


@lru_cache(maxsize=64)
def _expand(entries: tuple[str, ...], project: str | None) -> list[str]:
    home = home_of(project) or "~"
    whole = (home + name[1:] if name.startswith("~") else name for name in entries)
    return [physical(absolute(name, project)) for name in whole]
