"""What the alerts of one channel keep. It is stored data, which `observer status` reads too."""

from msgspec import Struct, field

from observer.agents import registry
from observer.events.event import Event
from observer.sinks.alerts.channels import Channel
from observer.sinks.alerts.outbox import Outbox


class Known(Struct):
    """Of one agent: whether its hosts have settled, and where its sandbox was on."""

    settled: bool = False
    was_on: dict[str, bool] = {}


class State(Known):
    """It is itself what is known of the default agent.

    Commands up to the time `looked` have been looked at. `trouble` is why alerts do not go out.
    """

    outbox: Outbox = field(default_factory=Outbox)
    undecided: list[Event] = []
    cleared: dict[str, str] = {}
    looked: float = 0
    others: dict[str, Known] = {}
    trouble: str | None = None

    def of(self, agent: str) -> Known:
        return self if agent == registry.DEFAULT else self.others.setdefault(agent, Known())


def name(channel: Channel) -> str:
    return f"{channel.name} alerts"
