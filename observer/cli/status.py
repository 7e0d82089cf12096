"""`observer status`."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import click
from msgspec import Struct

from observer import config, errors, locations, window
from observer.agents import registry
from observer.changes import trees
from observer.cli.options import answer, json_option, show_json
from observer.ingest import heartbeat
from observer.ingest.health import SourceStatus
from observer.ingest.heartbeat import Health, Heartbeat
from observer.ingest.request import Request
from observer.ingest.snapshot import Snapshot
from observer.report.as_json import source_json
from observer.report.as_text import source_lines
from observer.setup import caches
from observer.sinks import standing
from observer.sinks.standing import Standing
from observer.store import database, pruning
from observer.store.store import Store
from observer.terminal import heading, show, wrap


class State(Struct):
    """`beat` is there only when it is fresh."""

    beat: Heartbeat | None
    stale: bool
    sources: list[SourceStatus]
    blind: list[str]
    size: int
    records: dict[str, int]
    # The bytes in the cache of sandboxed commands, if there is one.
    cache: int | None = None
    sinks: list[Standing] = []

    def health(self, name: str) -> Health:
        return (self.beat and self.beat.health_of(name)) or Health(name)


@click.command()
@json_option
def status(as_json: bool) -> int:
    """Show the daemon, its sinks, each source's health, lag and gaps, and the store's size.

    Exits 2 when a source is blind.

    \b
    Example:
      observer status
    """
    state = answer(Request(config.load(), window.last("15m"), rely_on_daemon=True), _state)
    if as_json:
        show_json(_as_json(state))
    else:
        show(_as_text(state))
    return errors.UNOBSERVABLE if state.blind else errors.OK


def _state(snapshot: Snapshot) -> State:
    kept = window.last(f"{snapshot.request.config.retention_days}d").span
    for source in snapshot.statuses:
        source.gaps = snapshot.records.gaps(source.name, kept)[::-1]
    state = State(None, False, snapshot.statuses, snapshot.blind, 0, {})
    with closing(_store()) as store:
        beat = heartbeat.read(store)
        state.size, state.records = pruning.size(store), pruning.counts(store)
        state.sinks = list(standing.of_sinks(store, snapshot.request.config))
    if beat and beat.is_fresh:
        state.beat = beat
    state.stale = bool(beat) and not state.beat
    if _cache().is_dir():
        state.cache = trees.size(_cache())
    return state


def _cache() -> Path:
    return caches.directory(registry.get())


def _store() -> Store:
    """An empty one stands in for one that cannot be read, which the snapshot has said."""
    with suppress(*database.TROUBLE):
        if store := database.open_readonly(locations.state_dir()):
            return store
    return database.open_throwaway()


def _lag(health: Health) -> float | None:
    return health.through and round(max(time.time() - health.through, 0), 1)


def _as_json(state: State) -> dict[str, Any]:
    beat = state.beat
    sources = [
        source_json(source)
        | {"lag": _lag(health), "since": window.iso(health.since), "canary": health.canary}
        for source in state.sources
        for health in [state.health(source.name)]
    ]
    return {
        "daemon": {
            "running": bool(beat),
            "pid": beat and beat.pid,
            "heartbeat": window.iso(beat.time if beat else None),
        },
        "sources": sources,
        "sinks": [sink.as_json() for sink in state.sinks],
        "store": {"directory": str(locations.state_dir()), "bytes": state.size} | state.records,
        "cache": {"directory": str(_cache()), "bytes": state.cache},
    }


def _as_text(state: State) -> Iterator[str]:
    if state.beat:
        age = time.time() - state.beat.time
        yield f"Daemon: running (pid {state.beat.pid}), heartbeat {age:.0f} s ago"
    else:
        yield f"Daemon: not running{', and it did not stop cleanly' if state.stale else ''}"
        yield "  Each command catches up by itself. `observer service install` starts one."
    counts = ", ".join(f"{count:,} {name}" for name, count in state.records.items())
    yield from wrap(
        f"{state.size / 1e6:.1f} MB, {counts}, in {locations.abbreviate(locations.state_dir())}",
        "Store: ",
        "  ",
    )
    if state.cache is not None:
        where = f"{state.cache / 1e6:.1f} MB, in {locations.abbreviate(_cache())}"
        yield from wrap(f"{where}. `observer purge --cache` empties it.", "Sandbox cache: ", "  ")
    for reason in state.blind[:1]:
        yield from wrap(reason, "UNOBSERVABLE: ", "  ")
    yield from heading("Sources")
    for source in state.sources:
        health = state.health(source.name)
        lag = (
            f", {_lag(health):.0f} s behind, back to {window.local(health.since)}"
            if health.through
            else ""
        )
        yield from source_lines(source, lag)
        if health.canary:
            yield from wrap(f"canary: {health.canary}", "    ")
    if state.sinks:
        yield from heading("Sinks")
    for sink in state.sinks:
        yield from _sink_lines(sink, bool(state.beat))


def _sink_lines(sink: Standing, is_running: bool) -> Iterator[str]:
    facts: list[str] = [sink.state if is_running else "waiting for the daemon"]
    if sink.waiting:
        facts.append(f"{sink.waiting:,} not delivered")
    if sink.through:
        facts.append(f"{sink.sent:,} records sent, as of {window.local(sink.through)}")
    yield from wrap(f"{sink.name}: {', '.join(facts)}", "  ", "    ")
    if sink.reason:
        yield from wrap(sink.reason, "    ")
    if sink.dropped:
        yield from wrap(
            f"{sink.dropped:,} dropped, the last at {window.local(sink.dropped_at)}"
            f" ({sink.refusal}). `observer export --format otlp` writes them again.",
            "    ",
        )
