"""How each sink that config.toml asks for is doing, from what it has stored."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from msgspec import Struct

from observer.config import Config
from observer.sinks.alerts import channels
from observer.sinks.alerts import state as alerts
from observer.sinks.delivery import stored_state
from observer.sinks.otlp import state as otlp
from observer.store.store import Store
from observer.window import iso

NOT_STARTED = "it starts once a daemon has read this config.toml, and the agents' history"


class Standing(Struct):
    """`reason` is why it is held. Alerts have `waiting`, and OTLP has the fields after that."""

    name: str
    state: Literal["ok", "held", "not started"]
    reason: str | None = None
    waiting: int | None = None
    through: float | None = None
    sent: int | None = None
    dropped: int | None = None
    dropped_at: float | None = None
    refusal: str | None = None

    def as_json(self) -> dict[str, Any]:
        """Keys may be added, and none may change."""
        times = {"through": iso(self.through), "dropped_at": iso(self.dropped_at)}
        return msgspec.structs.asdict(self) | times


def of_sinks(store: Store, config: Config) -> Iterator[Standing]:
    readers = {alerts.name(channel): _of_alerts for channel, on in channels.every(config) if on}
    if config.otlp_endpoint:
        readers[otlp.NAME] = _of_otlp
    for name, read in readers.items():
        saved = stored_state(store, name)
        yield read(name, saved) if saved else Standing(name, "not started", NOT_STARTED)


def _of_alerts(name: str, saved: bytes) -> Standing:
    state = msgspec.json.decode(saved, type=alerts.State)
    waiting = len(state.outbox.sealed) + len(state.outbox.gathering)
    return Standing(name, "held" if state.trouble else "ok", state.trouble, waiting)


def _of_otlp(name: str, saved: bytes) -> Standing:
    state = msgspec.json.decode(saved, type=otlp.State)
    return Standing(
        name, "held" if state.trouble else "ok", state.trouble, None,
        state.through, state.sent, state.dropped, state.dropped_at, state.refusal,
    )  # fmt: skip
