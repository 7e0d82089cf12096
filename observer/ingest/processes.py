"""Tie a kernel row to a session through a process that still lives."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from msgspec import Struct, structs

from collectors.records import Batch, Sighting, Unobservable
from collectors.source import AgentSource

if TYPE_CHECKING:
    from psutil import Process

# A process's start time is derived from the boot time, which has whole seconds only.
START_TOLERANCE = 1.0
MAX_ANCESTORS = 64
# The client starts a sandbox through these, so one outside it says nothing of its children.
SHELLS = {"sh", "bash", "zsh", "dash", "ksh", "fish", "env"}


class Owner(Struct, frozen=True):
    """The session that a process descends from, and where it stands to that session's sandbox."""

    session: str
    place: Literal["inside", "outside", "unknown"]


class Ancestor(Struct, frozen=True):
    """What one process shows. macOS hides the environment of Apple's own programs."""

    name: str = ""
    readable: bool = False
    session: str | None = None
    sandboxed: bool = False


class Owners:
    def __init__(self, agents: Sequence[AgentSource]) -> None:
        self._agents = agents

    def identify(self, item: Batch | Unobservable) -> Batch | Unobservable:
        """Mark rows that are no agent's as foreign, and add the session that a process proves."""
        if isinstance(item, Batch):
            known: dict[tuple[object, ...], Owner | None] = {}
            uid = os.getuid()
            for index, row in enumerate(item.sightings):
                if row.uid is not None and row.uid != uid:
                    item.sightings[index] = structs.replace(row, proof="foreign")
                elif row.time:
                    key = (row.pid, row.ppid, row.process, int(row.time))
                    if key not in known:
                        known[key] = _owner(row, row.time, self._agents)
                    if owner := known[key]:
                        item.sightings[index] = _attribute(row, owner)
        return item


def _attribute(sighting: Sighting, owner: Owner) -> Sighting:
    if sighting.proof == "tag":
        return structs.replace(sighting, session=owner.session)
    if _is_agents(sighting, owner):
        return structs.replace(sighting, session=owner.session, proof="process")
    return structs.replace(sighting, proof="foreign")


def _is_agents(sighting: Sighting, owner: Owner) -> bool:
    if owner.place == "inside":
        return True
    # A failed call is a denial only in the sandbox, and a browser has a sandbox of its own.
    if sighting.route == "syscall" or sighting.proof == "foreign":
        return False
    # A sandbox that fails to start has nothing inside it yet.
    return owner.place == "unknown" or sighting.kind == "setup" or sighting.process == "bwrap"


def _owner(sighting: Sighting, time: float, agents: Sequence[AgentSource]) -> Owner | None:
    for pid, name in ((sighting.pid, sighting.process), (sighting.ppid, None)):
        if not pid or not _ours(pid):
            continue
        import psutil

        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            # A process that began after the row, or has another name, only reuses the pid.
            if process.create_time() > time + START_TOLERANCE:
                continue
            if name and not process.name().startswith(name[:15]):
                continue
            for agent in agents:
                if found := _owner_above(process, agent):
                    return found
    return None


def _ours(pid: int) -> bool:
    if pid <= 0:
        return False
    try:
        os.kill(pid, 0)
    except (OSError, OverflowError):
        return False
    return True


def _owner_above(process: "Process", agent: AgentSource) -> Owner | None:
    line: list[Ancestor] = []
    client = None
    for ancestor in [process, *process.parents()][:MAX_ANCESTORS]:
        if client := agent.session_of(ancestor.pid, ancestor.create_time() - START_TOLERANCE):
            break
        line.append(_describe(ancestor, agent))
    session = next((ancestor.session for ancestor in line if ancestor.session), client)
    if not session:
        return None
    if any(a.sandboxed for a in line) or any(a.name == "bwrap" for a in line[1:]):
        return Owner(session[:64], "inside")
    # With no client in sight, its descendants end at the last process that has a session.
    while not client and not line[-1].session:
        line.pop()
    return Owner(session[:64], "outside" if _is_outside(line) else "unknown")


def _is_outside(line: list[Ancestor]) -> bool:
    """Whether no sandbox can hide in a line of processes, which ends at the client's child."""
    if all(ancestor.readable for ancestor in line):
        return True
    # These have the environment that the client gave, and it has no mark of the sandbox.
    witnesses = [line[-1], *(ancestor for ancestor in line if ancestor.session)]
    return any(witness.readable and witness.name not in SHELLS for witness in witnesses)


def _describe(process: "Process", agent: AgentSource) -> Ancestor:
    import psutil

    name = ""
    with suppress(psutil.Error, OSError):
        name = process.name()
        # The environment also holds tokens, so nothing else of it is kept.
        environment = process.environ()
        return Ancestor(name, bool(environment), *agent.session_in(environment))
    return Ancestor(name)
