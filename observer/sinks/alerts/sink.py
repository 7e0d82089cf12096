"""The alerts of one channel. Each has its own cursor, so that one that fails holds up no other."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable

import msgspec
import structlog

from observer import errors, locations
from observer.agents import registry
from observer.agents.interface import Policies
from observer.config import AlertKind, Config
from observer.events.event import Event
from observer.events.reading import Filters
from observer.ingest import sources
from observer.ingest.guard import Guard
from observer.sinks.alerts import alarms, running
from observer.sinks.alerts.channels import Channel
from observer.sinks.alerts.lookout import Lookout
from observer.sinks.alerts.outbox import Alert, Finding
from observer.sinks.alerts.state import State, name
from observer.sinks.backoff import Backoff
from observer.sinks.delivery import Place, Sink
from observer.store import activity, database
from observer.store.store import Store
from observer.terminal import printable

log = structlog.get_logger()
# A command can reach the store this long after a later one.
LATE = 900


class Alerts(Sink):
    filters = Filters(verdict="all")

    def __init__(self, channel: Channel, config: Config, stop: threading.Event) -> None:
        self.name = name(channel)
        self._channel, self._config, self._stop = channel, config, stop
        self._retries: dict[AlertKind, Backoff] = defaultdict(Backoff)

    def resume(self, store: Store, place: Place, state: bytes | None) -> None:
        self._store, self._place = store, place
        self._state = msgspec.json.decode(state, type=State) if state else State()
        self._lookouts: dict[str, Lookout] = {}
        self._revision: int | None = None
        self._changed = True
        if reason := self._check():
            log.error("alerts are held", to=self._channel.name, reason=reason)

    def send(self, events: Iterable[Event]) -> None:
        policies = {agent.name: Policies(agent) for agent in registry.every()}
        settled = self._settled()
        for event in events:
            if (event.time or 0) < self._place.since_for(event.agent):
                continue
            lookouts = self._lookouts_for(event)
            new_host = lookouts[0].new_host(event, policies[lookouts[0].agent.name])
            alarm = self._alarm(event, (policies[lookout.agent.name] for lookout in lookouts))
            if alarm and alarms.hold(event, self._state.undecided):
                self._changed = True
            else:
                self._add(alarm or new_host)
        self._changed |= settled != self._settled()

    def tick(self) -> None:
        was_on = self._switches()
        if (revision := activity.revision(self._store)) != self._revision:
            self._revision = revision
            for lookout in self._lookouts_for(None):
                self.send(lookout.hosts.declared())
            self._look_at_commands()
            if self._state.trouble and not self._state.outbox.sealed:
                self._check()
        for lookout in self._lookouts.values():
            for finding in lookout.switches.turned_off():
                self._add(finding)
        self._changed |= was_on != self._switches()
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

    def _settled(self) -> list[bool]:
        return [self._state.of(agent).settled for agent in self._lookouts]

    def _switches(self) -> list[dict[str, bool]]:
        return [dict(self._state.of(agent).was_on) for agent in self._lookouts]

    def _lookouts_for(self, event: Event | None) -> list[Lookout]:
        """An event that is no known agent's may be that of any which the machine has."""
        agents = [event.agent] if event and event.agent else sources.agents_in_use(self._config)
        for agent in set(agents) - self._lookouts.keys():
            self._lookouts[agent] = Lookout(self._store, agent, self._place, self._state.of(agent))
        return [self._lookouts[agent] for agent in agents]

    def _alarm(self, event: Event, policies: Iterable[Policies]) -> Finding | None:
        if "alarm" not in self._config.alert_on:
            return None
        return next(filter(None, (alarms.alarm(event, each) for each in policies)), None)

    def _check(self) -> str | None:
        try:
            self._channel.command(Guard(self._store, self._state.cleared))
            self._note_trouble(None)
        except errors.Refusal as error:
            self._note_trouble(str(error))
        return self._state.trouble

    def _note_trouble(self, reason: str | None) -> None:
        reason = reason and printable(reason)
        self._changed |= reason != self._state.trouble
        self._state.trouble = reason

    def _look_at_commands(self) -> None:
        state, now = self._state, time.time()
        for event in alarms.release(self._store, state.undecided):
            self._changed = True
            policies = (Policies(lookout.agent) for lookout in self._lookouts_for(event))
            self._add(self._alarm(event, policies))
        start = min(state.looked or self._place.since, now) - LATE
        for lookout in self._lookouts.values():
            for finding in lookout.commands_outside(start):
                self._add(finding)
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
            self._note_trouble(reason)
            log.warning("alert not delivered", reason=reason, in_seconds=retry.failed(), **about)
            return
        retry.reset()
        self._note_trouble(None)
        del self._state.outbox.sealed[alert.kind]
        self._changed = True
        log.info("alert delivered", **about)
