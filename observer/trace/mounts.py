"""What the sandbox did to each part of the file system, as its mount table shows."""

import os
import posixpath
import re
from pathlib import Path
from typing import Literal

from msgspec import Struct

from collectors.paths import is_under
from observer.trace.calls import unescape

# "masked" is /dev/null over a file, "stand-in" a fake credential, "emptied" an empty directory
# over a real one. "medium" is read-only with or without a sandbox.
Role = Literal["masked", "stand-in", "emptied", "medium", "read-only", "writable"]
SYSTEM = ("/dev", "/proc", "/sys")


class Mount(Struct, frozen=True):
    point: str
    device: str
    role: Role


class Mounts:
    def __init__(self, mounts: list[Mount]) -> None:
        self._by_point = {mount.point: mount for mount in mounts}

    @classmethod
    def current(cls) -> "Mounts":
        rows = os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).split("\n")[:-1]
        mounts = {row.partition(" ")[0]: parse_mount(row) for row in rows}
        return cls([mount for id_, mount in mounts.items() if _mount_id(mount.point) == id_])

    def holding(self, path: str) -> Mount:
        while path not in self._by_point and path.strip("/"):
            path = posixpath.dirname(path)
        return self._by_point.get(path) or Mount("/", "", "read-only")

    def is_carved_out(self, mount: Mount) -> bool:
        """Whether it closes a part of a directory that is otherwise writable."""
        while mount.point != "/":
            mount = self.holding(posixpath.dirname(mount.point))
            if mount.role == "writable":
                return True
        return False


def parse_mount(row: str) -> Mount:
    _, _, device, root, point, options, *_, system, source, settings = row.split(" ")
    point = re.sub(r"\\[0-7]{3}", lambda escape: unescape(escape[0]), point)
    ordinary = not any(is_under(point, directory) for directory in SYSTEM)
    # The machine's own tmpfs mounts have a size, or another mode.
    by_bubblewrap = system == source == "tmpfs" and "mode=755" in settings
    role: Role = "read-only" if options.startswith("ro") else "writable"
    if ordinary and root == "/null" and system.endswith("tmpfs"):
        role = "masked"
    elif "/srt-credmask-" in root and root.endswith(".fake"):
        role = "stand-in"
    elif ordinary and root == "/" and by_bubblewrap and "size=" not in settings:
        role = "emptied"
    elif settings.startswith("ro") and point != "/":
        role = "medium"
    return Mount(point, device, role)


def _mount_id(path: str) -> str | None:
    """The table also lists mounts that later ones cover. This is the one that a path reaches."""
    try:
        descriptor = os.open(path, getattr(os, "O_PATH", os.O_RDONLY))
    except OSError:
        return None
    try:
        details = Path(f"/proc/self/fdinfo/{descriptor}").read_text()
    finally:
        os.close(descriptor)
    return details.partition("mnt_id:")[2].split()[0]
