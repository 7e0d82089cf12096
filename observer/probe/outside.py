"""What the user runs afterwards, where nothing is hidden."""

import os
from collections.abc import Iterator
from contextlib import closing

from collectors import shell
from observer import locations
from observer.agents.interface import Policy
from observer.config import Config
from observer.errors import Refusal
from observer.events import reading
from observer.grants.hosts import PROBE_HOST
from observer.ingest import canary, guard, sources
from observer.ingest.snapshot import Snapshot
from observer.probe.checks import PREFIX, Check, Result, outside_directories
from observer.store import database
from observer.window import local

RESULTS: dict[str, Result] = {"sandboxed": "pass", "unsandboxed": "fail"}


def recorded(snapshot: Snapshot) -> list[Check]:
    """What the store says of the latest probe."""
    runs = [
        command
        for command in snapshot.commands(words=["probe"])
        if command.end
        for part in shell.parse(command.text or "").parts
        if "probe" in part.words and "observer" in part.text and "--verify" not in part.words
    ]
    if not runs:
        cause = "; ".join(snapshot.shortcomings) or "ask the agent to run `observer probe` first"
        when = snapshot.request.window.phrase
        raise Refusal(f"UNOBSERVABLE: no probe is on record {when}: {cause}")
    latest = runs[-1]
    arrived = any(
        event.call == latest and (event.target or "").startswith(f"{PROBE_HOST}:")
        for event in reading.merged(snapshot)
    )
    ran = RESULTS.get(latest.sandboxing, "open")
    return [
        Check(
            "the probe ran in the sandbox", ran, f"{latest.sandboxing}, at {local(latest.start)}"
        ),
        Check(
            "its denial reached the store",
            "pass" if arrived else "fail",
            "it did" if arrived else "it did not",
        ),
    ]


def on_disk(policy: Policy) -> Iterator[Check]:
    escaped = [
        path
        for directory in outside_directories()
        for path in directory.glob(f"{PREFIX}*")
        if path.lstat().st_uid == os.getuid()
    ]
    for path in escaped:
        path.unlink()
    detail = (
        f"{locations.abbreviate(escaped[0])} was there, and is now removed"
        if escaped
        else "it is not there"
    )
    yield Check("the outside file never appeared", "fail" if escaped else "pass", detail)
    for name in policy.credential_paths():
        title = f"{locations.abbreviate(name)} exists"
        if os.path.lexists(name):
            yield Check(title, "pass", "so if it looked absent, the sandbox hid it")
        else:
            yield Check(title, "open", "it does not, so there was nothing to hide")


def canaries(config: Config) -> Iterator[Check]:
    for source in sources.select(config, ())[0]:
        with closing(database.open_writable(locations.state_dir())) as store:
            objection = guard.objection(source, store)
        if objection:
            yield Check(f"canary of {source.name}", "fail", objection.reason)
        elif own := source.canary():
            result = canary.check_delivery(own)
            failed = canary.proves_blindness(own, result)
            outcome: Result = "pass" if result == "delivered" else "fail" if failed else "open"
            yield Check(f"canary of {source.name}", outcome, canary.describe(own, result))
