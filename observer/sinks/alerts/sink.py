"""The alerts of one channel. Each has its own cursor, so that one that fails holds up no other."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable

import msgspec
import structlog
from msgspec import Struct, field

from observer import errors, locations
from observer.agents import registry
from observer.agents.interface import Policies
from observer.config import AlertKind, Config
from observer.events.event import Event
from observer.events.reading import Filters
from observer.sinks.alerts import alarms, running, sandbox_off
from observer.sinks.alerts.channels import Channel
from observer.sinks.alerts.new_hosts import NewHosts
from observer.sinks.alerts.outbox import Alert, Finding, Outbox
from observer.sinks.backoff import Backoff
from observer.sinks.delivery import Place, Sink
from observer.sinks.programs import Guard
from observer.store import activity, database
from observer.store.store import Store

log = structlog.get_logger()
# A command can reach the store this long after a later one.
LATE = 900


class State(Struct):
    """Stored data. Commands up to the time `looked` have been looked at."""

    outbox: Outbox = field(default_factory=Outbox)
    undecided: list[Event] = []
    settled: bool = False
    was_on: dict[str, bool] = {}
    cleared: dict[str, str] = {}
    looked: float = 0


class Alerts(Sink):
    filters = Filters(verdict="all")

    def __init__(self, channel: Channel, config: Config, stop: threading.Event) -> None:
        self.name = f"{channel.name} alerts"
        self._channel, self._config, self._stop = channel, config, stop
        self._agent = registry.get()
        self._origin = self._agent.source().origin
        self._retries: dict[AlertKind, Backoff] = defaultdict(Backoff)

    def resume(self, store: Store, place: Place, state: bytes | None) -> None:
        self._store, self._since = store, place.since
        self._state = msgspec.json.decode(state, type=State) if state else State()
        self._hosts = NewHosts(store, self._origin, place, self._state.settled)
        self._switches = sandbox_off.Switches(self._agent, self._state.was_on)
        self._revision: int | None = None
        self._changed = True
        try:
            self._channel.command(Guard(store, self._state.cleared))
        except errors.Refusal as error:
            log.error("alerts are held", to=self._channel.name, reason=str(error))

    def send(self, events: Iterable[Event]) -> None:
        policies = Policies(self._agent)
        for event in events:
            if (event.time or 0) < self._since:
                continue
            new_host = self._hosts.find(event, policies)
            alarm = alarms.alarm(event, policies) if "alarm" in self._config.alert_on else None
            if alarm and alarms.hold(event, self._state.undecided):
                self._changed = True
            else:
                self._add(alarm or new_host)
        self._changed |= self._state.settled != self._hosts.settled
        self._state.settled = self._hosts.settled

    def tick(self) -> None:
        was_on = dict(self._state.was_on)
        if (revision := activity.revision(self._store)) != self._revision:
            self._revision = revision
            self.send(self._hosts.declared())
            self._look_at_commands()
        for finding in self._switches.turned_off():
            self._add(finding)
        self._changed |= was_on != self._state.was_on
        self._changed |= self._state.outbox.seal(time.time())

    def state(self) -> bytes | None:
        changed, self._changed = self._changed, False
        return msgspec.json.encode(self._state) if changed else None

    def flush(self) -> None:
        for alert in list(self._state.outbox.sealed.values()):
            if time.monotonic() >= self._retries[alert.kind].due and not self._stop.is_set():
                self._try(alert)

    def _add(self, finding: Finding | None) -> None:
        if finding and finding.kind in self._config.alert_on:
            self._changed |= self._state.outbox.add(finding)

    def _look_at_commands(self) -> None:
        state, policies, now = self._state, Policies(self._agent), time.time()
        for event in alarms.release(self._store, state.undecided):
            self._changed = True
            self._add(alarms.alarm(event, policies))
        start = min(state.looked or self._since, now) - LATE
        for command in activity.latest_commands(self._store, self._origin, start):
            if command.project:
                self._switches.watch(command.project)
            if (command.end or command.start) >= self._since:
                self._add(sandbox_off.ran_outside(command, policies))
        if abs(now - state.looked) > LATE:
            state.looked, self._changed = now, True

    def _try(self, alert: Alert) -> None:
        channel, retry = self._channel, self._retries[alert.kind]
        about = {"to": channel.name, "id": alert.id, "alert": alert.kind}
        # It belongs with the store's cursor, and is purged with it.
        receipt = locations.state_dir() / f"{database.FILE}.receipt-{channel.name}-{alert.kind}"
        try:
            argv = [
                *channel.command(Guard(self._store, self._state.cleared)),
                *channel.arguments(alert),
            ]
            running.run_once(argv, alert, receipt, self._config.tool_timeout, self._stop)
        except (errors.Refusal, OSError) as error:
            reason = errors.describe(error)
            log.warning("alert not delivered", reason=reason, in_seconds=retry.failed(), **about)
            return
        retry.reset()
        del self._state.outbox.sealed[alert.kind]
        self._changed = True
        log.info("alert delivered", **about)
