"""`observer status`."""

import time
from collections.abc import Iterator
from typing import Any

import click
from msgspec import Struct

from observer import config, errors, locations, window
from observer.cli.options import answer, json_option, show_json
from observer.daemon import heartbeat
from observer.daemon.heartbeat import Health, Heartbeat
from observer.look import Look, Request
from observer.report.as_json import source_json
from observer.report.as_text import source_lines
from observer.sources import SourceStatus
from observer.store import pruning, queries
from observer.terminal import heading, show, wrap


class State(Struct):
    """`beat` is there only when it is fresh."""

    beat: Heartbeat | None
    stale: bool
    sources: list[SourceStatus]
    blind: list[str]
    size: int
    records: dict[str, int]

    def health(self, name: str) -> Health:
        return next(
            (s for s in (self.beat.sources if self.beat else ()) if s.name == name), Health(name)
        )


@click.command()
@json_option
def status(as_json: bool) -> int:
    """Show the daemon, each source's health, lag and gaps, and the store's size.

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


def _state(look: Look) -> State:
    store, beat = look.store, heartbeat.read(look.store)
    kept = window.last(f"{look.request.config.retention_days}d").span
    for source in look.statuses:
        source.gaps = queries.gaps(store, source.name, kept)[::-1]
    records = {
        table: store.db.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
        for table in ("sightings", "commands")
    }
    fresh = heartbeat.is_fresh(beat)
    size = pruning.size(store)
    return State(
        beat if fresh else None, bool(beat) and not fresh, look.statuses, look.blind, size, records
    )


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
        "store": {"directory": str(locations.state_dir()), "bytes": state.size} | state.records,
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
