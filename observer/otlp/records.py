"""The one mapping from events, and from the lines of a bundle, to log records.

Keys may be added, and none may change. Those that are not `observer.*` are OpenTelemetry's, or a
client's own.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache

import msgspec
from msgspec import Struct

from collectors.endpoints import split_endpoint
from collectors.recent import remember
from observer import __version__
from observer.agents import registry
from observer.bundles import identity
from observer.bundles.lines import Day, Gap, Header, is_endpoint
from observer.events import reading
from observer.events.event import Event
from observer.export import anonymous, bundle
from observer.ingest.snapshot import Snapshot
from observer.store.records import QUARTER
from observer.window import Window, iso

REMEMBERED = 20_000
# The Collector's file receiver cuts a line at 1 MiB, and these keep a request under that.
MAX_RECORDS, MAX_TEXT = 200, 100_000
Attributes = dict[str, str | int | None]


class Record(Struct, frozen=True, gc=False):
    """One that changes, as a sum does when it grows, keeps its `id` and gets a new `uid`."""

    name: str
    id: str
    time: float | None
    body: str
    attributes: Attributes = {}
    is_warning: bool = False

    @property
    def uid(self) -> str:
        return digest(self.name, self.id, self.body, self.attributes)


def digest(*parts: object) -> str:
    return hashlib.blake2s(ascii(parts).encode(), digest_size=16).hexdigest()


def resource() -> Attributes:
    return {
        "service.name": "observer",
        "service.version": __version__,
        "service.instance.id": identity.machine_id(),
        "os.type": sys.platform,
    }


def events(snapshot: Snapshot, with_commands: bool) -> Iterator[Record]:
    """A sum belongs to the span in which it began."""
    # It never leaves the machine, so nobody can find a path by trying names against an id.
    secret = identity.profile_id("events") + identity.profile_id("records")
    taken: dict[object, None] = {}
    for event in reading.events(snapshot, reading.Filters(verdict="all")):
        if event.time is not None and event.time < snapshot.span.start:
            continue
        quarter = int((event.time or 0) // QUARTER)
        subject: object = (quarter, event.key)
        # The proxy's log has a refusal first, and the transcript's row then takes its place.
        if event.call and event.by_proxy and event.verdict == "denied":
            refusal = (quarter, event.call.call, event.target)
            subject = subject if refusal in taken else refusal
            remember(taken, refusal, None, REMEMBERED)
        yield _event(event, digest(secret, subject), with_commands)


def _event(event: Event, id: str, with_commands: bool) -> Record:
    target, call = anonymous.target_of(event), event.call.call if event.call else None
    attributes: Attributes = {
        "observer.verdict": event.verdict,
        "observer.kind": event.kind,
        "observer.cause": event.cause,
        "observer.operation": anonymous.operation(event.operation),
        "observer.target": target,
        "observer.count": event.count,
        "observer.evidence": event.evidence,
        "observer.attribution": event.attribution,
        "observer.agent": event.agent,
        "process.executable.name": anonymous.program(event.process),
        "process.pid": event.pid,
        "session.id": event.session,
        "gen_ai.tool.call.id": call,
    }
    if event.agent in registry.PACKAGES:
        attributes.update(zip(_telemetry_keys(event.agent), (event.session, call), strict=False))
    if event.kind == "network" and target and is_endpoint(target):
        host, port = split_endpoint(target)
        attributes |= {"server.address": host.strip("[]"), "server.port": port}
    elif event.kind.startswith("file"):
        attributes["file.path"] = target
    if with_commands and event.command:
        attributes["process.command_line"] = anonymous.without_home(event.command)
    body = " ".join(filter(None, (event.verdict, event.kind, target)))
    return Record("observer.verdict", id, event.time, body, attributes, event.verdict == "denied")


@cache
def _telemetry_keys(agent: str) -> tuple[str, ...]:
    return registry.get(agent).words.telemetry_keys


def summaries(snapshot: Snapshot, window: Window, with_commands: bool) -> Iterator[Record]:
    """What could be seen, and what each day came to. The snapshot is `from_midnight`."""
    lines = list(bundle.lines(snapshot, window, with_commands))
    # A day of one project or source must not take the place of the whole day.
    request = snapshot.request
    part = identity.profile_id(ascii((request.scope, [*request.sources], [*request.files])))
    # Of gaps that begin together, the longest stands for all.
    gaps = sorted((line for line in lines if isinstance(line, Gap)), key=lambda line: line.end)
    yield from {record.id: record for record in map(gap, gaps)}.values()
    for line in lines:
        if isinstance(line, Header):
            yield from _sources(line)
        elif isinstance(line, Day):
            yield _day(line, window, part)


def _sources(header: Header) -> Iterator[Record]:
    start = iso(header.start.timestamp())
    for name, state in header.sources.items():
        id = digest(header.machine, "source", name, header.profiles.get(name), start)
        attributes: Attributes = {
            "observer.source": name,
            "observer.state": state,
            "observer.start": start,
        }
        body, is_blind = f"{name} is {state}", state != "observed"
        yield Record("observer.source", id, header.end.timestamp(), body, attributes, is_blind)


def gap(line: Gap) -> Record:
    start, end = iso(line.start.timestamp()), iso(line.end.timestamp())
    attributes: Attributes = {
        "observer.source": line.source,
        "observer.cause": line.cause,
        "observer.start": start,
        "observer.end": end,
    }
    id = digest(identity.machine_id(), "gap", line.source, line.cause, start)
    body = f"{line.source} has a gap: {line.cause}"
    return Record("observer.gap", id, line.end.timestamp(), body, attributes, True)


def _day(line: Day, window: Window, part: str) -> Record:
    start = max(datetime.fromisoformat(f"{line.day}T00:00Z").timestamp(), window.start)
    unseen = sum(way.get("unseen", 0) for way in line.coverage.values())
    attributes: Attributes = {
        "observer.agent": line.agent,
        "observer.start": iso(start),
        "observer.coverage.commands": sum(way.get("commands", 0) for way in line.coverage.values()),
        "observer.coverage.unseen": unseen,
    }
    for name in ("sandboxed", "unsandboxed", "unknown", "suspects"):
        attributes[f"observer.commands.{name}"] = line.commands.get(name, 0)
    id = digest(line.machine, "day", line.agent, line.profile, float(start), part)
    body = msgspec.json.encode(line).decode()
    return Record("observer.day", id, start, body, attributes, unseen > 0)


def withdrawal(id: str, time: float) -> Record:
    """For a record that turned out wrong, such as a gap whose rows were read after all."""
    return Record("observer.withdrawn", id, time, "withdrawn")


def batches(records: Iterable[Record]) -> Iterator[list[Record]]:
    batch: list[Record] = []
    size = 0
    for record in records:
        length = len(record.body) + len(str(record.attributes))
        if batch and (len(batch) >= MAX_RECORDS or size + length > MAX_TEXT):
            yield batch
            batch, size = [], 0
        batch.append(record)
        size += length
    if batch:
        yield batch
