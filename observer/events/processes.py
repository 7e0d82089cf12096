"""Tie a kernel row to a session through a process that still lives."""

import json
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec import structs

from collectors.records import Sighting
from observer import locations

if TYPE_CHECKING:
    from psutil import Process

# A process's start time is derived from the boot time, which has whole seconds only.
START_TOLERANCE = 1.0
MAX_ANCESTORS = 64


def identify(sightings: list[Sighting]) -> list[Sighting]:
    """Mark other users' rows as foreign, and add the session where a process proves it."""
    uid = os.getuid()
    known: dict[tuple[int | None, int | None, str | None, int], tuple[str, bool] | None] = {}
    identified = []
    for sighting in sightings:
        if sighting.uid is not None and sighting.uid != uid:
            sighting = structs.replace(sighting, proof="foreign")
        elif sighting.time:
            key = (sighting.pid, sighting.ppid, sighting.process, int(sighting.time))
            if key not in known:
                known[key] = _owner(sighting, sighting.time)
            # A failed call is a denial only in a process that is sandboxed.
            if (owner := known[key]) and (owner[1] or sighting.route != "syscall"):
                sighting = structs.replace(sighting, session=owner[0], proof="process")
            elif owner:
                sighting = structs.replace(sighting, proof="foreign")
        identified.append(sighting)
    return identified


def _owner(sighting: Sighting, time: float) -> tuple[str, bool] | None:
    """The session of the process or of its nearest ancestor with one, and if it is sandboxed."""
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
            if found := _session_above(process):
                return found
    return None


def _ours(pid: int) -> bool:
    try:
        os.kill(pid, 0) if pid > 0 else None
    except (OSError, OverflowError):
        return False
    return pid > 0


def _session_above(process: "Process") -> tuple[str, bool] | None:
    import psutil

    session, sandboxed = None, False
    for ancestor in [process, *process.parents()][:MAX_ANCESTORS]:
        if client := _client_session(ancestor):
            return session or client, sandboxed
        with suppress(psutil.Error, OSError):
            # The environment also holds tokens, so only these two variables are looked at.
            environment = ancestor.environ()
            session = session or environment.get("CLAUDE_CODE_SESSION_ID")
            sandboxed = sandboxed or environment.get("SANDBOX_RUNTIME") == "1"
            sandboxed = sandboxed or (ancestor != process and ancestor.name() == "bwrap")
        if session and sandboxed:
            break
    return (session[:64], sandboxed) if session else None


def _client_session(process: "Process") -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        path = locations.claude_dir() / "sessions" / f"{process.pid}.json"
        # A client that was killed leaves its file for the next process with that pid.
        if path.stat().st_mtime >= process.create_time() - START_TOLERANCE:
            return str(json.loads(path.read_bytes())["sessionId"])
    return None
