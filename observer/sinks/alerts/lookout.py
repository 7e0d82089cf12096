"""Find what is worth an alert in one agent's work, under that agent's own settings."""

from collections.abc import Iterator

from observer.agents import registry
from observer.agents.interface import Policies
from observer.events.event import Event
from observer.sinks.alerts import sandbox_off
from observer.sinks.alerts.new_hosts import NewHosts
from observer.sinks.alerts.outbox import Finding
from observer.sinks.alerts.state import Known
from observer.sinks.delivery import Place
from observer.store import activity
from observer.store.store import Store


class Lookout:
    def __init__(self, store: Store, name: str, place: Place, known: Known) -> None:
        self.agent, self._store, self._known = registry.get(name), store, known
        self._origin, self._since = self.agent.source().origin, place.since_for(name)
        own = place._replace(since=self._since)
        self.hosts = NewHosts(store, self._origin, own, known.settled)
        self.switches = sandbox_off.Switches(self.agent, known.was_on)

    def new_host(self, event: Event, policies: Policies) -> Finding | None:
        finding = self.hosts.find(event, policies)
        self._known.settled = self.hosts.settled
        return finding

    def commands_outside(self, start: float) -> Iterator[Finding | None]:
        """Their projects' settings are watched from now on."""
        policies = Policies(self.agent)
        for command in activity.latest_commands(self._store, self._origin, start):
            if command.project:
                self.switches.watch(command.project)
            if (command.end or command.start) >= self._since:
                yield sandbox_off.ran_outside(command, policies)
