"""The ways in which a sandbox can be opened, whichever agent's it is.

Each has a `risk`: what even a safe one costs. `safety.danger` tells which are not safe.
"""

from pathlib import Path
from typing import ClassVar

from msgspec import Struct


class Profile(Struct, frozen=True):
    """An agent's own directory, the variable that can move it, and the credentials in it."""

    directory: Path
    variable: str
    credentials: tuple[str, ...]


class Host(Struct, frozen=True):
    """`host`, `host:port` or `*.domain`."""

    entry: str
    risk: ClassVar[str] = "commands can send this host whatever they can read"


class WritePath(Struct, frozen=True):
    path: str
    risk: ClassVar[str] = "programs outside the sandbox will trust what commands write there"


class ReadPath(Struct, frozen=True):
    path: str
    risk: ClassVar[str] = "commands can read all that is under it, and send it to an allowed host"


class Socket(Struct, frozen=True):
    """A Unix socket, or a directory for all that are under it."""

    path: str
    risk: ClassVar[str] = "what listens there acts for commands, outside the sandbox"


class MachService(Struct, frozen=True):
    """A name, or the start of many with `*` after it."""

    name: str
    risk: ClassVar[str] = "the service acts for commands, outside the sandbox"


class Exclusion(Struct, frozen=True):
    """Commands that run with no sandbox, as in `gh *`."""

    pattern: str
    risk: ClassVar[str] = "these commands, and all that they start, run with no sandbox"


class Switch(Struct, frozen=True):
    """One that is `unsafe` opens far more than any one command needs."""

    name: str
    risk: str
    unsafe: bool = True


LOCAL_PORTS = Switch("local ports", "commands can listen on this machine's ports", unsafe=False)
ALL_SOCKETS = Switch("all sockets", "it opens every Unix socket, Docker's too")
APPLE_EVENTS = Switch("Apple events", "it lets commands drive any app")
TRUST_SERVICE = Switch("trust service", "it opens a route for data to leak")
HOST_PROCESSES = Switch("host processes", "it shows the host's processes to commands")
NESTED_NAMESPACES = Switch("nested namespaces", "it exposes more of the kernel to commands")
ALL_FILES = Switch("all files", "it switches off all file isolation")

Grant = Host | WritePath | ReadPath | Socket | MachService | Exclusion | Switch
